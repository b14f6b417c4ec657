#include "libsample/symbols/image_symbols.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/store/session_paths.h"

namespace opsample {

ImageSymbols::ImageSymbols(const ImageRow& image, const std::string& session_folder,
                           const SearchPaths& paths)
    : archived_lines_(fmt::format("{}/{}/{}{}", session_folder, kDebugFolder,
                                  archive_name(image.identity), kArchivedLinesSuffix)),
      files_(locate_image(image, session_folder, paths)) {
  if (files_.dwarf() != nullptr) cache_ = line_cache_path(*files_.dwarf());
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
  SourceInfo info{std::vector<InlineChain>(addresses.size()), ""};
  if (files_.dwarf() == nullptr) return info;
  if (known_lines_.empty()) known_lines_ = load_lines(archived_lines_, strings_);
  if (known_lines_.empty() && cache_) known_lines_ = load_lines(*cache_, strings_);

  std::vector<ElfAddress> unknown;
  std::ranges::copy_if(addresses, std::back_inserter(unknown),
                       [&](ElfAddress address) { return !known_lines_.contains(address); });
  if (!unknown.empty()) {
    SourceInfo found = read_source_info(files_, unknown, strings_);
    for (std::size_t i = 0; i < unknown.size(); ++i)
      known_lines_[unknown[i]] = std::move(found.chains[i]);
    info.problem = std::move(found.problem);
    is_whole_ &= info.problem.empty();
    if (cache_ && is_whole_) store_line_cache(*cache_, known_lines_);
  }
  for (std::size_t i = 0; i < addresses.size(); ++i) info.chains[i] = known_lines_[addresses[i]];
  return info;
}

}  // namespace opsample
