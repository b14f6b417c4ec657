#pragma once

#include <limits>
#include <map>

#include "libsample/profile/sample_source.h"
#include "libsample/store/session_reader.h"

namespace opsample {

// Where a session's runs and selected slices stand among a profile's.
struct SessionTimes {
  std::uint32_t first_run = 0;
  std::map<RunId, std::uint32_t> runs{};
  std::map<SliceId, std::uint32_t> slices{};  // none if all are selected and nothing needs them
  bool is_reached = false;                    // by the selected time
  WallTime origin{};
  SliceId last{std::numeric_limits<std::int64_t>::max()};  // up to the end of the selected time
};

// Adds the session's runs and times to the profile, and notes what ageing has taken from `detail`.
SessionTimes add_session_times(const SessionReader& session, const Selection& selection,
                               Detail detail, Profile& profile);

}  // namespace opsample
