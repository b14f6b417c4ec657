#pragma once

#include <map>
#include <string>
#include <string_view>

namespace opsample {

using Variables = std::map<std::string, double, std::less<>>;

// Works out "a = 2 * (b - c); d = a / e", and sets those variables. Throws for an unknown one.
void evaluate(std::string_view assignments, Variables& variables);

}  // namespace opsample
