#pragma once

#include <span>

#include "agent/buffer.h"
#include "agent/method_catalog.h"

namespace opsample::agent {

// Fills the empty `record` with the LinesRecord of a compiled method, but for its time.
// `compile_info` is what the JVM gave with the code, and may be null.
void make_lines_record(Bytes& record, MethodCatalog& catalog, const MethodCatalog::Method& method,
                       std::span<const char> code, const void* compile_info);

}  // namespace opsample::agent
