#pragma once

#include <functional>

#include "daemon/persist/recorder.h"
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
  MonotonicTime deadline() const { return next_drain_; }
  void service();

  void handle(const Request& request, const Respond& respond);

 private:
  void drain();
  void catch_up();
  void set_sampling(bool on);
  void restart(const std::optional<std::string>& save_as, const Respond& respond);
  std::vector<std::string> account_for_command(const Request& request);
  Recorder::Done reply_when_done(const Respond& respond, std::vector<std::string> notices = {});

  const SessionDirectory& directory_;
  std::string settings_;
  MonotonicTime launched_ = monotonic_now();
  LiveSource source_;
  Recorder recorder_;
  Pipeline pipeline_;
  bool sampling_ = false;
  MonotonicTime next_drain_{};
};

}  // namespace opsample
