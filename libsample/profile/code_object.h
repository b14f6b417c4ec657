#pragma once

#include <string_view>
#include <vector>

#include "libsample/store/rows.h"
#include "libsample/symbols/source_location.h"

namespace opsample {

// Which frames a report shows of a program that runs in an interpreter or a virtual machine.
enum class ShownFrames {
  kMixed,   // the script's, and the native code that they call, without the runtime's own
  kScript,  // the script's alone
  kNative,  // machine code, as if nothing were known of scripts
};

// The words of --frames, in that order.
const std::vector<std::string>& shown_frames_names();
// As people write it: "JavaScript".
std::string_view language_title(Language language);

// One function of a script as bytecode, or one compilation of it, or a stub of its runtime.
// One whose row is missing is a stub without a name.
struct CodeObject {
  CodeObjectRow row{};
  std::vector<CodeLineRow> lines{};  // by offset, and then by depth

  bool is_script() const { return row.language != Language::kStub; }
  bool is_bytecode() const { return is_script() && !row.address; }
  // Its sites have offsets from here on. Those of machine code are addresses, as in a perf map.
  FileOffset start() const { return FileOffset{row.address ? raw(*row.address) : 0}; }
  // The addresses of the machine code that was kept.
  Range<ElfAddress> extent() const;
  // It is never empty, and its strings last as long as this object.
  InlineChain chain_at(FileOffset offset) const;
};

}  // namespace opsample
