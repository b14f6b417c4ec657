#pragma once

#include "libsample/profile/growth.h"
#include "opreport/text/program_path.h"

namespace opsample {

// One call path of one application, over the processes in which it has this trend.
struct Suspect {
  const CodeImage* application = nullptr;
  ProgramPath path{};
  Trend trend{};
  Cost live{};
  double bytes_a_second = 0;  // over the second half of their lives
  std::size_t processes = 0;
  std::uint64_t reached = 0;  // its bytes before any clean-up at exit
  // When a steady one stopped growing, if that was in the second half. The load may have ended
  // then.
  std::optional<Nanoseconds> grew_until{};
};

// By their trends; those that grow by their rate, and the others by their size.
std::vector<Suspect> find_suspects(const Profile& profile);

}  // namespace opsample
