#pragma once

// The fields that rows of JSON and CSV have in every report.

#include "libsample/render/document.h"
#include "opreport/options.h"

namespace opsample {

void add_group_fields(Fields& fields, const RowKey& key, const Grouping& grouping);
// With its image. Null gives the same keys, for a row that is a group.
void add_function_fields(Fields& fields, const Function* function);
std::string data_text(const Document& document, Format format);

}  // namespace opsample
