#include "libsample/symbols/image_symbols.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/format.h"
#include "libsample/store/session_paths.h"
#include "libsample/symbols/go_source.h"
#include "libsample/symbols/restored_sections.h"

namespace opsample {
namespace {

std::optional<GoTable> go_table_if_readable(const ElfFile& code) {
  try {
    return GoTable::load(code, GoTable::Detail::kSources);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

ImageSymbols::ImageSymbols(const ImageRow& image, const std::string& session_folder,
                           const SearchPaths& paths)
    : archived_lines_(fmt::format("{}/{}/{}{}", session_folder, kDebugFolder,
                                  archive_name(image.identity), kArchivedLinesSuffix)),
      files_(locate_image(image, session_folder, paths)) {
  if (files_.dwarf() != nullptr) cache_ = line_cache_path(*files_.dwarf());
  if (!files_.code) return;
  const ElfFile& code = files_.code->elf;
  const ElfFile* debug = files_.debug ? &files_.debug->elf : nullptr;
  if (code.sections().empty() || files_.has_damaged_code)
    with_sections_ = with_restored_sections(code);
  go_ = go_table_if_readable(code);
  const ElfFile& with_sections = with_sections_ ? *with_sections_ : code;
  functions_.emplace(with_sections, debug, go_ ? &*go_ : nullptr);
  ada_units_.add_file(with_sections);
  if (debug != nullptr) ada_units_.add_file(*debug);
  if (image.kind == ImageKind::kKernel) {
    anchor_ = find_symbol(debug != nullptr ? *debug : code, image.anchor);
  } else {
    segments_ = code.segments();
  }
}

const ElfFile* ImageSymbols::code() const {
  if (with_sections_) return &*with_sections_;
  return files_.code ? &files_.code->elf : nullptr;
}

std::optional<ElfAddress> ImageSymbols::address_of(FileOffset offset) const {
  return anchor_ ? *anchor_ + raw(offset) : code_address(segments_, offset);
}

std::optional<FunctionMatch> ImageSymbols::function_at(ElfAddress address) {
  return functions_ ? functions_->find(address) : std::nullopt;
}

std::string ImageSymbols::demangled(std::string_view name, Demangling style) {
  return style != Demangling::kNone && ada_units_.has(name) ? demangle_ada(name)
                                                            : demangle(name, style);
}

SourceInfo ImageSymbols::source_info(std::span<const ElfAddress> addresses) {
  SourceInfo info = dwarf_source_info(addresses);
  for (std::size_t i = 0; go_ && i < addresses.size(); ++i) {
    // Go's DWARF leaves out the lines and inlines of the wrappers that its compiler writes.
    InlineChain chain = go_inline_chain(*go_, addresses[i]);
    InlineChain& known = info.chains[i];
    if (chain.size() > known.size() || (!chain.empty() && !known.front().position.is_known()))
      known = std::move(chain);
  }
  return info;
}

SourceInfo ImageSymbols::dwarf_source_info(std::span<const ElfAddress> addresses) {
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
