#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/elf/go_module.h"

namespace opsample {

// The table by which Go's runtime walks and names its own stacks (`pclntab`). Stripping leaves it.
// Whatever the file holds, a lookup takes bounded time and never throws. Threads may share it.
// Names live until the table is moved or destroyed.
class GoTable {
 public:
  enum class Detail { kFrames, kSources };

  struct Function {
    Range<ElfAddress> range;  // with the padding after it
    std::string_view name;
    bool is_top_frame = false;          // stacks begin here
    bool writes_stack_pointer = false;  // in ways that the frame sizes don't follow
    std::uint32_t record = 0;
  };

  // How far the stack pointer is below its value at the function's entry.
  struct FrameSize {
    Range<ElfAddress> range;
    std::int32_t bytes = 0;
  };

  struct SourcePlace {
    std::string_view function;
    std::string_view file;
    std::uint32_t line = 0;
    std::uint32_t first_line = 0;  // of the function; 0 if it is not known
  };

  // Nothing if it is not a Go program. The file may be closed afterwards. Throws if reading fails.
  static std::optional<GoTable> load(const ElfFile& elf, Detail detail = Detail::kFrames);

  Range<ElfAddress> text() const { return module_.text; }
  std::optional<Function> function_at(ElfAddress address) const;
  std::optional<FrameSize> frame_size_at(const Function& function, ElfAddress address) const;
  // Where the function's padding begins.
  ElfAddress end_of_code(const Function& function) const;
  // The innermost inlined function first. Empty without Detail::kSources.
  std::vector<SourcePlace> source_at(const Function& function, ElfAddress address) const;

  std::size_t bytes() const;  // of memory

 private:
  struct Run {
    Range<ElfAddress> range;
    std::int32_t value = 0;
  };
  struct InlinedCall {
    std::string_view name;
    ElfAddress call_site{};
    std::uint32_t first_line = 0;
  };

  GoTable(const GoModule& module, std::endian order) : module_(module), order_(order) {}
  void load_inline_trees(const ElfFile& elf);

  std::uint32_t number_at(std::string_view part, std::uint64_t offset) const;
  std::uint32_t field(std::uint32_t record, std::uint64_t offset) const;
  std::uint64_t record_size() const;
  std::uint8_t byte_from_end(std::uint32_t record, std::uint64_t distance) const;
  ElfAddress entry(std::uint64_t index) const;
  std::uint32_t record_of(std::uint64_t index) const;
  std::optional<Run> last_run_up_to(std::uint32_t runs, ElfAddress entry, ElfAddress address,
                                    std::uint32_t most_runs) const;
  std::optional<std::uint32_t> index_at(std::uint32_t runs, const Function& function,
                                        ElfAddress address) const;
  std::optional<std::uint32_t> inline_tree_of(std::uint32_t record) const;
  std::optional<InlinedCall> inlined_call_at(const Function& function, ElfAddress address) const;
  SourcePlace line_at(const Function& function, ElfAddress address) const;

  GoModule module_;
  std::endian order_;
  std::string names_, value_runs_, functions_;
  std::string unit_files_, file_names_, inline_trees_;  // for sources alone
};

}  // namespace opsample
