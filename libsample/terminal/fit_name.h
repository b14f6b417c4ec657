#pragma once

#include <string>

#include "libsample/profile/profile.h"

namespace opsample {

// As much of a function's name as fits. It loses its template arguments, then its parameters, then
// its outer scopes, and only then letters.
std::string fit_name(const Function& function, std::size_t width);

}  // namespace opsample
