#include "daemon/unwind/unwind_tables.h"

#include <algorithm>

namespace opsample {

void UnwindTables::load(const Mapping& mapping, Tid mapped_by) {
  mapping.image->unwind_table = UnwindTable::load(files_.open(mapping, mapped_by));
  if (!*mapping.image->unwind_table) return;
  holders_.push_back(mapping.image);
  bytes_ += (*mapping.image->unwind_table)->bytes();
  if (bytes_ > budget_) fit_budget();
}

// A table's sections stay while its image does, since the file may not be there to read again.
void UnwindTables::tidy(MonotonicTime now) {
  now_ = now;
  std::erase_if(holders_, [&](const std::weak_ptr<Image>& holder) {
    const auto image = holder.lock();
    if (!image || !*image->unwind_table) return true;
    if (image->unwound + kKeepUnused < now) (*image->unwind_table)->forget_rules();
    return false;
  });
  fit_budget();
}

// The largest go, and are not loaded again while they are in use: that could take all the time.
void UnwindTables::fit_budget() {
  std::vector<std::pair<std::size_t, std::shared_ptr<Image>>> sizes;
  bytes_ = 0;
  for (const auto& holder : holders_) {
    if (auto image = holder.lock(); image && *image->unwind_table) {
      const std::size_t bytes = (*image->unwind_table)->bytes();
      bytes_ += bytes;
      sizes.emplace_back(bytes, std::move(image));
    }
  }
  if (bytes_ <= budget_) return;
  for (std::ranges::sort(sizes); bytes_ > budget_; sizes.pop_back()) {
    bytes_ -= sizes.back().first;
    sizes.back().second->unwind_table->reset();
  }
}

}  // namespace opsample
