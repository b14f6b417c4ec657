#pragma once

#include <linux/perf_event.h>

#include <optional>

#include "libsample/base/file.h"
#include "libsample/base/types.h"

namespace opsample {

inline constexpr Tid kThisThread{0};
inline constexpr Cpu kAnyCpu{-1};
inline constexpr int kNoGroup = -1;

// perf_event_open(2). Every event is opened through this, so that tests can put a model of another
// machine's PMU in the kernel's place.
class EventOpener {
 public:
  virtual ~EventOpener() = default;

  // Without a thread, the event sees everything on the CPU. `group` is the descriptor of its
  // group's leader. Empty, with errno set, if the event is refused.
  virtual Fd open(const perf_event_attr& attr, std::optional<Tid> thread, Cpu cpu,
                  int group) const = 0;
};

const EventOpener& running_kernel();

}  // namespace opsample
