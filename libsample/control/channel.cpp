#include "libsample/control/channel.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "libsample/base/byte_reader.h"
#include "libsample/control/messages.h"

namespace opsample {
namespace {

using Length = std::uint32_t;

// `act` is bind or connect.
Fd control_socket(const SessionDirectory& directory, int flags,
                  int (*act)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  directory.pinned_path(kControlSocket).copy(address.sun_path, sizeof address.sun_path - 1);
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  const ActAs owner(directory.owner());
  if (!socket || act(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return {};
  }
  return socket;
}

int wait_flags(Channel::Wait wait) { return wait == Channel::Wait::kYes ? 0 : MSG_DONTWAIT; }

}  // namespace

uid_t Channel::peer_user() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    throw errno_error("cannot tell who is at the other end of the control socket");
  }
  return peer.uid;
}

bool Channel::peer_is_trusted() const {
  const uid_t peer = peer_user();
  return peer == 0 || peer == ::geteuid();
}

bool Channel::send(const std::string& message, Wait wait) {
  if (message.size() > kLargestMessage) {
    throw Error("the settings and the command line exceed 1 MiB; shorten them");
  }
  const auto length = static_cast<Length>(message.size());
  const std::string framed =
      std::string(reinterpret_cast<const char*>(&length), sizeof length) + message;
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(fd(), rest.data(), rest.size(), MSG_NOSIGNAL | wait_flags(wait)));
    if (sent < 0) return false;
    rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

std::optional<std::string> Channel::receive(Wait wait) {
  std::array<char, 4096> buffer{};
  while (!closed_) {
    if (auto message = take_message()) return message;
    const ssize_t got =
        TEMP_FAILURE_RETRY(::recv(fd(), buffer.data(), buffer.size(), wait_flags(wait)));
    if (got < 0 && errno == EAGAIN) break;
    closed_ = got <= 0;
    if (got > 0) received_.append(buffer.data(), static_cast<std::size_t>(got));
  }
  return std::nullopt;
}

std::optional<std::string> Channel::take_message() {
  if (received_.size() < sizeof(Length)) return std::nullopt;
  const auto length = ByteReader(received_).read<Length>();
  if (length > kLargestMessage) throw Error("a control message exceeds 1 MiB");
  if (received_.size() < sizeof length + length) return std::nullopt;
  std::string message = received_.substr(sizeof length, length);
  received_.erase(0, sizeof length + length);
  return message;
}

Fd listen_in(const SessionDirectory& directory) {
  directory.remove(kControlSocket);
  Fd socket = control_socket(directory, SOCK_NONBLOCK, ::bind);
  if (!socket || ::listen(socket.get(), SOMAXCONN) != 0) {
    throw errno_error("cannot listen on {}", directory.shown_path(kControlSocket));
  }
  return socket;
}

std::optional<Channel> connect_in(const SessionDirectory& directory) {
  Fd socket = control_socket(directory, 0, ::connect);
  if (!socket) {
    if (errno == ENOENT || errno == ECONNREFUSED) return std::nullopt;
    throw errno_error("cannot reach the daemon at {}", directory.shown_path(kControlSocket));
  }
  Channel channel(std::move(socket));
  // Root may control a user's daemon, such as the service's, in that user's own folder. Its replies
  // are checked as they are decoded, and only ever printed.
  const bool is_owners = directory.owner() && directory.owner()->user == channel.peer_user();
  if (!channel.peer_is_trusted() && !is_owners) {
    throw Error("the daemon in {0} is {1}'s; run opctl as {1}", directory.path(),
                user_name(channel.peer_user()));
  }
  return channel;
}

}  // namespace opsample
