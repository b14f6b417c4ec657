#pragma once

#include "daemon/count/sample_counter.h"
#include "daemon/sources/live/sampling_plan.h"

namespace opsample {

// This machine, and the events as the kernel will really sample them.
RunDescription describe_run(const SamplingPlan& plan, const Launch& launch);

}  // namespace opsample
