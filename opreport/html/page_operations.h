#pragma once

#include "libsample/render/document.h"
#include "opreport/html/page_costs.h"

namespace opsample {

// Adds what the I/O view shows: throughput and latency over time, and the slowest calls.
void describe_operations(Fields& about, const PageSubject& subject, const PageCalls& calls,
                         const PageCosts& costs);

}  // namespace opsample
