#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace opsample {

// The manglings that libiberty doesn't know. Each gives nothing for a name of another language.

// "Stdlib.List.map_123" for "camlStdlib__List__map_123".
std::optional<std::string> ocaml_name(std::string_view symbol);
// "physics::relax" for gfortran's "__physics_MOD_relax".
std::optional<std::string> fortran_name(std::string_view symbol);
// "SHAPES.TBOX.GROW(LONGINT)" for Free Pascal's "SHAPES$_$TBOX_$__$$_GROW$LONGINT".
std::optional<std::string> pascal_name(std::string_view symbol);

}  // namespace opsample
