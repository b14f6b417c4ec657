#pragma once

#include <deque>
#include <list>

#include "daemon/images/openers.h"
#include "daemon/sources/heap/heap_ring.h"
#include "libsample/base/file.h"
#include "libsample/base/mapping.h"

namespace opsample {

// The processes that have preloaded the heap library. Anybody may connect, and the kernel says who
// has.
class HeapSource {
 public:
  // Throws if the socket's name is taken.
  HeapSource(const std::string& socket, std::uint64_t distance, Openers& openers);
  HeapSource(const HeapSource&) = delete;
  HeapSource& operator=(const HeapSource&) = delete;
  ~HeapSource();

  // What a process must have in its environment.
  const std::string& address() const { return address_; }
  std::size_t processes() const { return senders_.size(); }

  // Readable when a process has connected: to pass its ring, or because that is filling up.
  int fd() const { return listener_.get(); }
  void accept();
  bool is_piling_up() const;

  // Reads every ring. Afterwards all records up to `horizon` have been told.
  void read(MonotonicTime horizon, RecordSink& sink);
  MonotonicTime read_until() const { return read_until_; }

 private:
  struct Sender {
    HeapId heap;
    Pid pid;
    MemoryMapping memory;
    HeapRingReader reader;
    bool is_replaced = false;  // by a later ring of its process, as after an exec
  };

  // False if the ring has not come yet.
  bool receive_ring(const Fd& connection);
  void adopt(Fd file, Pid pid);

  std::string address_;
  std::uint64_t distance_;
  Openers& openers_;
  Fd listener_;
  std::deque<Fd> connections_;
  std::deque<Question> closings_;
  std::list<Sender> senders_;
  std::uint64_t last_heap_ = 0;
  MonotonicTime read_until_ = monotonic_now();
};

}  // namespace opsample
