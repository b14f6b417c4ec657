#include "daemon/sources/heap/heap_source.h"

#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "libsample/base/clock.h"
#include "libsample/base/error.h"
#include "libsample/control/heap_address.h"

namespace opsample {
namespace {

constexpr std::size_t kMostSenders = 16'384;
constexpr std::size_t kMostSilentConnections = 256;
constexpr std::size_t kBudgetOfAReading = 256 << 20;

heap::Ring& ring_in(const MemoryMapping& memory) {
  return *reinterpret_cast<heap::Ring*>(memory.bytes().data());
}

Pid peer_of(const Fd& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  ::getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return Pid{peer.pid};
}

// Reading any other file's mapping could hang, or raise SIGBUS. Only memory has seals, so asking
// for them first involves no file system.
bool is_sealed_memory(const Fd& file) {
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  struct statfs system {};
  return seals > 0 && (seals & F_SEAL_SHRINK) != 0 && ::fstatfs(file.get(), &system) == 0 &&
         system.f_type == TMPFS_MAGIC && file.status().st_size == sizeof(heap::Ring);
}

}  // namespace

HeapSource::HeapSource(const std::string& socket, std::uint64_t distance, Openers& openers)
    : address_(heap_address(::geteuid(), distance, socket)),
      distance_(distance),
      openers_(openers),
      listener_(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  const std::size_t length = socket.copy(name.sun_path + 1, sizeof name.sun_path - 1);
  if (::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&name),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)) != 0 ||
      ::listen(listener_.get(), SOMAXCONN) != 0)
    throw errno_error("cannot listen for allocations at @{0} (`ss -xlp src @{0}` shows who does)",
                      socket);
}

HeapSource::~HeapSource() {
  for (const Sender& sender : senders_) ring_in(sender.memory).is_closed = 1;
}

void HeapSource::accept() {
  std::erase_if(closings_, [](const Question& closing) { return closing.is_answered(); });
  std::erase_if(connections_, [this](const Fd& connection) { return receive_ring(connection); });
  for (int left = SOMAXCONN; left > 0; --left) {
    Fd connection(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!connection) return;
    if (receive_ring(connection)) continue;
    if (connections_.size() == kMostSilentConnections) connections_.pop_front();
    connections_.push_back(std::move(connection));
  }
}

bool HeapSource::receive_ring(const Fd& connection) {
  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> control{};  // room for exactly one
  msghdr message{};
  message.msg_iov = &content;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  if (::recvmsg(connection.get(), &message, MSG_CMSG_CLOEXEC) < 0) return errno != EAGAIN;
  const cmsghdr* rights = CMSG_FIRSTHDR(&message);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == control.size()) {
    int file = -1;
    std::memcpy(&file, CMSG_DATA(rights), sizeof file);
    adopt(Fd(file), peer_of(connection));
  }
  return true;
}

void HeapSource::adopt(Fd file, Pid pid) {
  if (!is_sealed_memory(file)) {
    // Even closing a stranger's file can hang.
    closings_.push_back(
        openers_.ask(Lane::of(pid), Urgency::kBackground,
                     [held = std::make_shared<Fd>(std::move(file))] { return !(*held = Fd()); }));
    return;
  }
  MemoryMapping memory = MemoryMapping::shared(file.get(), sizeof(heap::Ring));
  if (!memory) return;
  heap::Ring& ring = ring_in(memory);
  if (raw(pid) <= 0 || ring.version != heap::kVersion || senders_.size() == kMostSenders) {
    ring.is_closed = 1;
    return;
  }
  for (Sender& sender : senders_) sender.is_replaced |= sender.pid == pid;
  ring.distance = distance_;
  const HeapId heap{++last_heap_};
  senders_.push_back({heap, pid, std::move(memory), {ring, heap, pid}});
}

bool HeapSource::is_piling_up() const {
  return std::ranges::any_of(senders_, [](const Sender& sender) {
    return sender.reader.unread_bytes() > heap::kRingSize / 4;
  });
}

void HeapSource::read(MonotonicTime horizon, RecordSink& sink) {
  accept();
  // What a process wrote late is moved up to here. That is still before whatever it did next.
  const MonotonicTime earliest = std::exchange(read_until_, horizon) + Nanoseconds(1);
  std::size_t budget = kBudgetOfAReading;
  std::erase_if(senders_, [&](Sender& sender) {
    // Before the reading, so that its last messages are not missed.
    const bool is_gone = sender.is_replaced || (::kill(raw(sender.pid), 0) != 0 && errno == ESRCH);
    sender.reader.read(earliest, budget, sink);
    if (!is_gone && !sender.reader.is_garbled()) return false;
    const MonotonicTime ended = sender.reader.last_time();
    sink.add({ended, HeapEnded{sender.heap, wall_now() - (monotonic_now() - ended)}});
    ring_in(sender.memory).is_closed = 1;
    return true;
  });
  // The budget must not always run out at the same process.
  if (!senders_.empty()) senders_.splice(senders_.end(), senders_, senders_.begin());
}

}  // namespace opsample
