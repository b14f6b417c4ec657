#pragma once

// What opctl prints when it is only asked a question.

#include <optional>
#include <string>

#include "libsample/control/messages.h"
#include "libsample/control/settings.h"

namespace opsample {

// Under that name, listings keep closer to OProfile's.
bool is_called_as_opcontrol();

std::string status_text(const std::string& directory, const Settings& settings,
                        const std::optional<Status>& daemon);
std::string sessions_text(const std::string& directory);

}  // namespace opsample
