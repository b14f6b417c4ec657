#include "heap/daemon_socket.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <string_view>

// The C library's connect, sendmsg and close are cancellation points, which malloc must not be, and
// other preloaded libraries replace them. So these are raw system calls.

namespace opsample::heap {
namespace {

template <class Number>
bool take_number(std::string_view& text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end == text.end() || *end != ':') return false;
  text = {end + 1, text.end()};
  return true;
}

}  // namespace

std::optional<DaemonAddress> DaemonAddress::from_environment() {
  const char* value = ::secure_getenv(kVariable);
  std::string_view text = value != nullptr ? value : "";
  DaemonAddress address{.socket = {.sun_family = AF_UNIX, .sun_path = {}}};
  if (!take_number(text, address.user) || !take_number(text, address.distance) ||
      address.distance == 0 || address.distance > kLongestDistance ||
      text.size() >= sizeof address.socket.sun_path)
    return std::nullopt;
  std::memcpy(address.socket.sun_path + 1, text.data(), text.size());
  address.length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + text.size());
  return address;
}

DaemonSocket::DaemonSocket(const DaemonAddress& address)
    : socket_(static_cast<int>(
          ::syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0))) {
  if (::syscall(SYS_connect, socket_, &address.socket, address.length) != 0) {
    if (errno == ECONNREFUSED) outcome_ = Outcome::kNobody;
    return;
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool is_the_daemon =
      ::getsockopt(socket_, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == address.user;
  outcome_ = is_the_daemon ? Outcome::kConnected : Outcome::kNobody;
  daemon_ = peer.pid;
}

DaemonSocket::~DaemonSocket() {
  if (socket_ >= 0) ::syscall(SYS_close, socket_);
}

Ring* DaemonSocket::share_new_ring(std::int64_t now) const {
  // Growing a file past this limit would raise SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(Ring))
    return nullptr;
  const int file = ::memfd_create("opsample-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (file < 0) return nullptr;
  void* memory = MAP_FAILED;
  if (::ftruncate(file, sizeof(Ring)) == 0 && ::fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
    memory = ::mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  Ring* ring = memory != MAP_FAILED ? static_cast<Ring*>(memory) : nullptr;
  if (ring != nullptr) {
    ::madvise(ring, sizeof(Ring), MADV_DONTFORK);
    ::madvise(ring, sizeof(Ring), MADV_DONTDUMP);
    ring->version = kVersion;
    ring->made_at = now;
    if (!send(file)) {
      ::munmap(ring, sizeof(Ring));
      ring = nullptr;
    }
  }
  ::syscall(SYS_close, file);
  return ring;
}

bool DaemonSocket::send(int file) const {
  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof file)> control{};
  msghdr message{};
  message.msg_iov = &content;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof file);
  std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  return ::syscall(SYS_sendmsg, socket_, &message, MSG_NOSIGNAL) == 1;
}

}  // namespace opsample::heap
