#include "libsample/profile/heap.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/container/flat_hash_set.h>

#include "libsample/base/text.h"
#include "libsample/control/heap_protocol.h"

namespace opsample {
namespace {

bool is_allocator(const Frame& frame) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"malloc", "calloc", "realloc", "reallocarray", "memalign",
                                       "aligned_alloc", "posix_memalign", "valloc", "pvalloc"});
  const Function& function = *frame.function;
  std::string_view name = function.name;
  for (const std::string_view prefix : {"__GI_", "__libc_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name.starts_with("operator new") || name.starts_with("_Znw") || name.starts_with("_Zna") ||
         std::ranges::count(kNames, name) > 0 ||
         base_name(function.image->row.path) == heap::kLibrary;
}

}  // namespace

bool has_heap(const Profile& profile) {
  return std::ranges::any_of(profile.columns, &EventRow::is_of_heap, &Column::row);
}

void charge_allocators_callers(Profile& profile) {
  absl::flat_hash_set<const Site*> callers;
  for (Entry& entry : profile.entries) {
    if (!profile.columns[entry.column].row.is_of_heap()) continue;
    while (is_allocator(entry.site->frames.back()) && entry.callers != nullptr &&
           entry.callers->parent != nullptr) {
      entry.site = entry.callers->site;
      entry.callers = entry.callers->parent;
    }
    callers.insert(entry.site);
  }
  // A program's own operator new may be inlined.
  for (CodeImage& image : profile.images) {
    for (Site& site : image.sites) {
      if (!callers.contains(&site)) continue;
      std::vector<Frame>& frames = site.frames;
      const auto outermost = std::find_if(frames.rbegin() + 1, frames.rend(), is_allocator);
      frames.erase(frames.begin(), outermost.base());
    }
  }
}

double heap_error(const EventRow& event, Cost cost) {
  if (event.period == heap::kEveryAllocation || cost.samples == 0) return 0;
  const double root = std::sqrt(static_cast<double>(cost.samples));
  // A sample's variance in bytes is at most the square of the distance, whatever its size.
  return event.unit == Unit::kBytes ? 2 * static_cast<double>(event.period) * root
                                    : 2 * static_cast<double>(cost.weight) / root;
}

}  // namespace opsample
