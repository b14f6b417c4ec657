#pragma once

// The vendors' own names, through libpfm4. It takes the CPU from $LIBPFM_FORCE_PMU if that is set.

#include <optional>
#include <string>
#include <vector>

#include "libsample/events/event.h"

namespace opsample {

class VendorEvents {
 public:
  VendorEvents();

  // Empty if libpfm4 knows this CPU; else why there are no vendor events.
  std::string problem() const;
  // Such as "skl (Intel Skylake)".
  std::vector<std::string> cpu_types() const;
  std::vector<ListedEvent> list() const;
  // Takes "[PMU::]NAME[:MASK]...". Nothing for an unknown name; throws for a wrong mask.
  std::optional<EventCode> encode(const std::string& name) const;

 private:
  bool is_ready_;
};

}  // namespace opsample
