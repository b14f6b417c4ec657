#pragma once

#include <optional>
#include <span>
#include <string>

#include "libsample/symbols/ada_units.h"
#include "libsample/symbols/debug_info.h"
#include "libsample/symbols/demangle.h"
#include "libsample/symbols/function_table.h"
#include "libsample/symbols/image_locator.h"
#include "libsample/symbols/line_cache.h"

namespace opsample {

// What the files of one image say about its addresses. One thread at a time may use it.
class ImageSymbols {
 public:
  ImageSymbols(const ImageRow& image, const std::string& session_folder, const SearchPaths& paths);
  ImageSymbols(const ImageSymbols&) = delete;
  ImageSymbols& operator=(const ImageSymbols&) = delete;

  const LocatedImage& files() const { return files_; }
  // The code, with section headers even if its file has lost them. Null without the file.
  const ElfFile* code() const;
  bool is_go() const { return go_.has_value(); }
  bool has_lines() const { return is_go() || files_.dwarf() != nullptr; }

  // Nothing without the image's file, or for an offset outside its code.
  std::optional<ElfAddress> address_of(FileOffset offset) const;
  std::optional<FunctionMatch> function_at(ElfAddress address);
  // As demangle(), and also for the names that only their file tells from C's.
  std::string demangled(std::string_view name, Demangling style);
  bool is_stripped() const { return functions_ && !functions_->is_complete(); }
  // For sorted addresses. The strings live as long as this object.
  // It shares nothing with function_at(), so another thread may run it meanwhile.
  SourceInfo source_info(std::span<const ElfAddress> addresses);

  const KnownLines& known_lines() const { return known_lines_; }

 private:
  SourceInfo dwarf_source_info(std::span<const ElfAddress> addresses);

  std::string archived_lines_;
  KnownLines known_lines_;
  bool is_whole_ = true;  // lines from damaged or partial DWARF must not be cached
  LocatedImage files_;
  std::optional<std::string> cache_;
  std::vector<Segment> segments_;
  std::optional<ElfAddress> anchor_;  // of a kernel
  std::optional<ElfFile> with_sections_;
  std::optional<GoTable> go_;
  AdaUnits ada_units_;
  std::optional<FunctionTable> functions_;
  StringPool strings_;
};

}  // namespace opsample
