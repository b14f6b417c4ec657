#pragma once

// Sums over hosts and tasks, for each minute and each ten. They make reports quick, and change no
// result.

#include <optional>

#include "libsample/profile/time_range.h"
#include "opfleet/server/fleet.h"

namespace opsample {

using TenMinutes = std::chrono::duration<std::int64_t, std::ratio<600>>;
inline constexpr TenMinutes kTenMinutes{1};

// Adds up the batches that are in no roll-up yet, and returns their number.
std::int64_t roll_up(Fleet& fleet);

// Two WHERE conditions, on `sums` and on `counts`. Together they cover each sample of a time range
// exactly once: whole minutes come from the sums, and the ends of the range and the batches that
// are not rolled up yet from the counts.
struct RolledUpPart {
  std::string of_sums;
  std::string of_other_counts;  // it still needs the exact time
};
// Nothing if no sums are of use.
std::optional<RolledUpPart> rolled_up_part(Connection& shard, TimeSpan time);

}  // namespace opsample
