#include "libsample/symbols/image_symbols.h"

namespace opsample {

ImageSymbols::ImageSymbols(const ImageRow& image, const std::string& session_folder,
                           const SearchPaths& paths)
    : files_(locate_image(image, session_folder, paths)) {
  if (!files_.code) return;
  const ElfFile& code = files_.code->elf;
  const ElfFile* debug = files_.debug ? &files_.debug->elf : nullptr;
  functions_.emplace(code, debug);
  if (image.kind == ImageKind::kKernel) {
    anchor_ = find_symbol(debug != nullptr ? *debug : code, image.anchor);
  } else {
    segments_ = code.segments();
  }
}

std::optional<ElfAddress> ImageSymbols::address_of(FileOffset offset) const {
  return anchor_ ? *anchor_ + raw(offset) : code_address(segments_, offset);
}

std::optional<FunctionMatch> ImageSymbols::function_at(ElfAddress address) {
  return functions_ ? functions_->find(address) : std::nullopt;
}

SourceInfo ImageSymbols::source_info(std::span<const ElfAddress> addresses) {
  if (files_.dwarf() == nullptr || addresses.empty()) {
    return {std::vector<InlineChain>(addresses.size()), ""};
  }
  return read_source_info(files_, addresses, strings_);
}

}  // namespace opsample
