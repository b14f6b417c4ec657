#pragma once

#include <vector>

#include "daemon/images/image.h"
#include "libsample/elf/unwind_table.h"

namespace opsample {

// Gives images their unwind tables, and lets go of unused rules and of tables that take too much
// room.
class UnwindTables {
 public:
  static constexpr auto kKeepUnused = std::chrono::minutes(5);
  static constexpr std::size_t kUsualBudget = 256 << 20;

  explicit UnwindTables(ImageFiles& files, std::size_t budget = kUsualBudget)
      : files_(files), budget_(budget) {}

  // Null if the image has none. It is valid until the next call.
  UnwindTable* of(const Mapping& mapping, Tid mapped_by) {
    Image& image = *mapping.image;
    image.unwound = now_;
    if (!image.unwind_table) load(mapping, mapped_by);
    return image.unwind_table->get();
  }

  void tidy(MonotonicTime now);

 private:
  void load(const Mapping& mapping, Tid mapped_by);
  void fit_budget();

  ImageFiles& files_;
  std::size_t budget_;
  std::size_t bytes_ = 0;  // without the rules that were decoded since the last count
  MonotonicTime now_{};
  std::vector<std::weak_ptr<Image>> holders_;
};

}  // namespace opsample
