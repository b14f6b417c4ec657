#pragma once

#include "daemon/live/sampling_plan.h"
#include "daemon/sample_counter.h"

namespace opsample {

// This machine, and the events as the kernel will really sample them.
RunDescription describe_run(const SamplingPlan& plan, const Launch& launch);

}  // namespace opsample
