#include "daemon/sources/live/system_changes.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <array>

#include "libsample/base/text.h"

namespace opsample {

SystemChanges::SystemChanges()
    : socket_(
          ::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT)) {
  sockaddr_nl address{};
  address.nl_family = AF_NETLINK;
  address.nl_groups = 1;  // the kernel's own messages, not udev's
  if (::bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
    socket_ = Fd();
}

SystemChanges::News SystemChanges::take() const {
  constexpr std::string_view kOnline = "online@/devices/system/cpu/cpu";
  News news;
  std::array<char, 256> start{};  // a message begins "ACTION@PATH\0"
  while (::recv(socket_.get(), start.data(), start.size() - 1, 0) > 0) {
    const std::string_view subject(start.data());
    news.modules_changed |= subject.find("@/module/") != std::string_view::npos;
    if (!subject.starts_with(kOnline)) continue;
    if (const auto number = parse_integer<int>(subject.substr(kOnline.size())))
      news.cpus_online.insert(Cpu{*number});
  }
  return news;
}

}  // namespace opsample
