#pragma once

#include "daemon/sources/live/sampling_plan.h"
#include "daemon/sources/record_sink.h"
#include "libsample/control/messages.h"

namespace opsample {

// This machine, and the events as the kernel will really sample them.
RunDescription describe_run(const SamplingPlan& plan, const Launch& launch);

}  // namespace opsample
