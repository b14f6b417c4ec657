#pragma once

#include <string>
#include <string_view>

namespace opsample {

enum class Demangling { kNone, kNormal, kSmart, kShort };

// C++, Rust, D, OCaml, Fortran and Pascal names as they are written. kSmart also shortens the C++
// standard library's, and kShort leaves all types out.
std::string demangle(std::string_view name, Demangling style);

// For a name that is known to be GNAT's.
std::string demangle_ada(std::string_view name);

// "std::vector<>::push_back(int)" for "std::vector<int>::push_back(int)".
std::string without_template_arguments(std::string_view name);

// "std::max<>" for "int const& std::max<int>(int const&, int const&)".
std::string without_signature(std::string_view name);

}  // namespace opsample
