#pragma once

// What opctl prints when it is only asked a question.

#include <string>

namespace opsample {

// Under that name, listings keep closer to OProfile's.
bool is_called_as_opcontrol();

std::string sessions_text(const std::string& directory);

}  // namespace opsample
