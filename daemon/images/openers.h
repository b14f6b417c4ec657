#pragma once

// Any call on a file can hang for good, if an NFS server or a FUSE program stops answering, and not
// even a signal ends the wait. So the thread that drains the rings makes no such call. It asks an
// opener thread, goes on reading the rings, and looks for the answer later.
//
// An opener that is stuck is replaced, and its question becomes late: the asker then does without
// the answer until it comes. Work that throws has met a passing fault, such as a lack of
// descriptors. It is tried again, ever less often, for as long as somebody holds its Answer.

#include <compare>
#include <functional>

#include "daemon/images/answer.h"
#include "libsample/base/types.h"

namespace opsample {

// What a piece of work may hang on. One lane can't use up all the threads, and once one of its
// questions is late, the others get little time.
struct Lane {
  enum class Kind { kDevice, kProcess, kPerfMaps, kCommandLines, kHousekeeping };

  static Lane of_device(std::uint64_t device) { return {Kind::kDevice, device}; }
  static Lane of(Pid pid) { return {Kind::kProcess, static_cast<std::uint64_t>(raw(pid))}; }
  // Many processes share a /tmp, so they share a few lanes too.
  static Lane of_perf_map(Pid pid) { return {Kind::kPerfMaps, of(pid).number % 3}; }

  Kind kind;
  std::uint64_t number = 0;

  auto operator<=>(const Lane&) const = default;
};

enum class Urgency {
  kUrgent,      // samples are held back for it, or its process may be about to exit
  kBackground,  // it may take long, and is late only once it makes no progress
};

class OpenerPool;

// All of its methods are for one thread, and none of them waits.
class Openers {
 public:
  explicit Openers(Nanoseconds patience = std::chrono::seconds(1));
  Openers(const Openers&) = delete;
  Openers& operator=(const Openers&) = delete;
  // Waits for the work that has begun, and abandons the threads that are stuck.
  ~Openers();

  // `work` may outlive its asker, so it must own all that it uses.
  template <class Work>
  auto ask(Lane lane, Urgency urgency, Work work) {
    using Value = decltype(work());
    auto value = std::make_shared<std::optional<Value>>();
    return Answer<Value>(
        enqueue(lane, urgency,
                [value, work = std::move(work)]() mutable { value->emplace(work()); }),
        value);
  }

  // Replaces stuck threads, and finds out which questions are late. Call it at least ten times a
  // second, and every kSupervision while there is urgent work.
  static constexpr auto kSupervision = std::chrono::milliseconds(5);
  void supervise();
  bool has_urgent_work() const;
  // Makes every open urgent question late at once.
  void stop_waiting();
  std::size_t stuck_threads() const;

  // While this is on, each answer makes fd() readable until the next supervise().
  void signal_answers(bool on);
  int fd() const;
  // For a caller with no rings to read: supervises until the test is passed.
  void wait_until(const std::function<bool()>& is_done);

 private:
  std::shared_ptr<OpenerJob> enqueue(Lane lane, Urgency urgency, std::function<void()> work);

  std::shared_ptr<OpenerPool> pool_;  // shared with the threads
};

}  // namespace opsample
