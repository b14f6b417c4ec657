// Lists of events, for sampling and for counting.

#include "libsample/events/event_parser.h"
#include "tests/fuzz/fuzzing.h"

namespace opsample {

void fuzz(FuzzedDataProvider& input) {
  // Kept, since each loads the vendors' tables. There are no tracepoints in that folder.
  static EventParser sampling(EventUse::kSampling, kPmuFolder, "/dev/null");
  static EventParser counting(EventUse::kCounting, kPmuFolder, "/dev/null");
  EventParser& parser = input.ConsumeBool() ? sampling : counting;
  for (const Event& event : parser.parse(input.ConsumeRemainingBytesAsString()))
    require(!event.codes.empty() && (event.kernel || event.user));
}

}  // namespace opsample
