#pragma once

#include "libsample/terminal/text_table.h"
#include "opreport/options.h"

namespace opsample {

// A table in either layout. The plain one has no blank within a figure, and no empty one, since
// scripts split its rows at blanks.
std::string table_text(const std::vector<TableColumn>& columns,
                       const std::vector<std::vector<std::string>>& rows, const Layout& layout);

}  // namespace opsample
