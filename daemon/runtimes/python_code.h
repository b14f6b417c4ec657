#pragma once

#include "daemon/sources/records.h"

namespace opsample {

// Decodes the texts and the line table, whatever they hold. There is a line for offset 0, and one
// wherever the line changes. Code past the table's end has line 0.
DescribedCode decode_python_code(const PythonCodeSeen::Contents& contents);

}  // namespace opsample
