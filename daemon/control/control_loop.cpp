#include "daemon/control/control_loop.h"

#include <poll.h>
#include <sys/socket.h>

#include <thread>

#include "libsample/cli/console.h"

namespace opsample {
namespace {

constexpr std::size_t kMostClients = 64;

}  // namespace

ControlLoop::ControlLoop(LiveSession& session, const SignalQueue& signals, const Fd& lock,
                         Fd listener, std::shared_ptr<Channel> launcher)
    : session_(session),
      signals_(signals),
      lock_(lock),
      listener_(std::move(listener)),
      launcher_(std::move(launcher)) {
  if (launcher_) clients_.push_back(launcher_);
}

std::vector<std::shared_ptr<Channel>> ControlLoop::run() {
  std::vector<pollfd> watched;
  while (!ended_) {
    watched = {
        {signals_.fd(), POLLIN, 0}, {listener_.get(), POLLIN, 0}, {session_.fd(), POLLIN, 0}};
    const std::size_t first_client = watched.size();
    for (const auto& client : clients_) watched.push_back({client->fd(), POLLIN, 0});
    const auto wait =
        std::chrono::ceil<std::chrono::milliseconds>(session_.deadline() - monotonic_now());
    ::poll(watched.data(), watched.size(),
           static_cast<int>(std::max<std::int64_t>(wait.count(), 0)));

    session_.service();
    for (std::size_t i = 0; i < clients_.size(); ++i) {
      if (watched[first_client + i].revents != 0 && !serve(clients_[i])) clients_[i] = nullptr;
    }
    std::erase(clients_, nullptr);
    if (watched[1].revents != 0) accept_clients();
    if (watched[0].revents != 0 || (launcher_ && launcher_->is_closed()) || has_lost_its_folder())
      shut_down();
  }
  return std::move(clients_);
}

void ControlLoop::accept_clients() {
  while (Fd socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    auto client = std::make_shared<Channel>(std::move(socket));
    if (!client->peer_is_trusted()) {
      client->send(encode(Reply{.error = "the daemon is another user's; use sudo"}),
                   Channel::Wait::kNo);
      continue;
    }
    // Clients that stay silent make room, the oldest first.
    if (clients_.size() == kMostClients) clients_.erase(clients_.begin() + (launcher_ ? 1 : 0));
    clients_.push_back(std::move(client));
  }
  // The client stays in the queue, and polling for it again at once would spin.
  if (errno == EMFILE || errno == ENFILE)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

bool ControlLoop::serve(const std::shared_ptr<Channel>& client) {
  const auto respond = [client](const Reply& reply) {
    client->send(encode(reply), Channel::Wait::kNo);
  };
  try {
    while (!ended_) {
      const auto bytes = client->receive(Channel::Wait::kNo);
      if (!bytes) break;
      const Request request = decode_request(*bytes);
      session_.handle(request, respond);
      ended_ = request.action == Action::kShutdown;
    }
  } catch (const Error& error) {
    respond({.error = error.what()});
    return client == launcher_;
  }
  return !client->is_closed();
}

bool ControlLoop::has_lost_its_folder() {
  if (monotonic_now() - lock_checked_ < std::chrono::seconds(1)) return false;
  lock_checked_ = monotonic_now();
  return lock_.status().st_nlink == 0;
}

void ControlLoop::shut_down() {
  if (std::exchange(ended_, true)) return;
  session_.handle({.action = Action::kShutdown}, [](const Reply& reply) {
    if (!reply.error.empty()) notice(reply.error);
  });
}

}  // namespace opsample
