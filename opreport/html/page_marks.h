#pragma once

#include "libsample/render/document.h"
#include "opreport/html/page.h"
#include "opreport/html/page_calls.h"

namespace opsample {

// Adds what --diff marks as more than noise, for each table of the page and each way to look at it.
// The viewer has no statistics of its own for those, and so can't disagree.
void describe_marks(Fields& about, const PageSubject& subject, PageCalls& calls);

}  // namespace opsample
