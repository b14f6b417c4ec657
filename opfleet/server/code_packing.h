#pragma once

// A script's function with its lines, as `images.code` holds it.

#include "libsample/store/rows.h"
#include "opfleet/server/row_binary.h"

namespace opsample {

inline std::string pack_code(const CodeObjectRow& object, const std::vector<CodeLineRow>& lines) {
  std::string bytes = row_of(to_text(object.language), object.name, object.file, object.first_line,
                             std::uint8_t{object.address.has_value()},
                             object.address.value_or(RuntimeAddress{}), object.code);
  for (const CodeLineRow& line : lines)
    put_row(bytes, line.offset, line.depth, line.name, line.file, line.line);
  return bytes;
}

inline void unpack_code(std::string_view packed, ImageId image, Batch& batch) {
  ByteReader bytes(packed);
  CodeObjectRow& object = batch.code_objects.emplace_back(CodeObjectRow{image});
  std::string language;
  std::uint8_t has_address = 0;
  RuntimeAddress address{};
  take_row(bytes, language, object.name, object.file, object.first_line, has_address, address,
           object.code);
  from_text(language, object.language);
  if (has_address != 0) object.address = address;
  while (!bytes.empty()) {
    CodeLineRow& line = batch.code_lines.emplace_back(CodeLineRow{image});
    take_row(bytes, line.offset, line.depth, line.name, line.file, line.line);
  }
}

}  // namespace opsample
