#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "libsample/base/file.h"
#include "libsample/store/session_directory.h"

namespace opsample {

// Messages over a Unix stream socket, each behind its length.
class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }
  uid_t peer_user() const;
  // Only root and this process's own user are listened to.
  bool peer_is_trusted() const;
  bool is_closed() const { return closed_; }

  enum class Wait { kYes, kNo };
  // False if the peer has gone or, without waiting, does not read.
  bool send(const std::string& message, Wait wait);
  // Nothing if the peer has gone or, without waiting, has not sent a whole message yet.
  std::optional<std::string> receive(Wait wait);

 private:
  std::optional<std::string> take_message();

  Fd socket_;
  std::string received_;
  bool closed_ = false;
};

// The caller holds the folder's lock, so a socket that is there is a dead daemon's.
Fd listen_in(const SessionDirectory& directory);
// Nothing if no daemon listens there.
std::optional<Channel> connect_in(const SessionDirectory& directory);

}  // namespace opsample
