#pragma once

#include <functional>

#include "daemon/recording.h"
#include "daemon/sources/live/live_source.h"

namespace opsample {

// A recording of the running system: it moves records from the source to the store, and carries
// out the control programs' requests.
class LiveSession {
 public:
  // May be called on another thread, once the store has done its part.
  using Respond = std::function<void(const Reply&)>;

  // Nothing is written unless the events can be opened.
  LiveSession(const SessionDirectory& directory, const Launch& launch, const Settings& settings);

  const std::vector<std::string>& notices() const { return source_.plan().notices; }
  Status status();

  // Call service() when this is readable, or at the deadline.
  int fd() const { return source_.fd(); }
  MonotonicTime deadline() const;
  void service();

  void handle(const Request& request, const Respond& respond);

 private:
  // A restart must not let the pipeline go past the end of the run that it saves.
  enum class Meanwhile { kGoOn, kOnlyReadRings };

  void drain(Meanwhile meanwhile = Meanwhile::kGoOn);
  // Keeps draining the rings until the test is passed.
  void drain_until(const std::function<bool()>& is_done, Meanwhile meanwhile = Meanwhile::kGoOn);
  void wait_for_names(Meanwhile meanwhile = Meanwhile::kGoOn);
  void wait_for_stuck_copies();
  void catch_up();
  void set_sampling(bool on);
  void start_sampling();
  void save(const std::string& name, const Respond& respond);
  std::vector<std::string> account_for_command(const Request& request);
  void add_notes_on_method(std::vector<std::string>& notices);
  void add_notes_on_heap(std::vector<std::string>& notices);
  CommitQueue::Done reply_when_done(const Respond& respond, std::vector<std::string> notices = {});

  const SessionDirectory& directory_;
  std::string settings_;
  MonotonicTime launched_ = monotonic_now();
  Openers openers_;
  LiveSource source_;
  Recording recording_;
  Pipeline& pipeline_ = recording_.pipeline();
  bool sampling_ = false;
  bool holds_too_much_ = false;
  MonotonicTime next_drain_{};
};

}  // namespace opsample
