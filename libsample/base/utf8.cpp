#include <algorithm>

#include <nlohmann/json.hpp>

#include "libsample/base/text.h"

namespace opsample {

// By the JSON library, so that every format has a name as JSON has it.
std::string as_utf8(std::string_view bytes) {
  using Json = nlohmann::json;
  if (std::ranges::all_of(bytes, [](unsigned char byte) { return byte < 0x80; }))
    return std::string(bytes);
  return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace opsample
