#include "opreport/html/page_calls.h"

#include <algorithm>
#include <numeric>

#include "libsample/base/format.h"
#include "libsample/base/units.h"
#include "libsample/profile/waits.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

// A browser sums these anew for each selection.
constexpr std::size_t kMostNodes = 500'000;

}  // namespace

PageCalls::PageCalls(const Profile& profile) {
  const Function* root = &(stand_ins_["all"] = {.name = "all"});
  groups_.insert(root);
  function_index(root);

  const std::vector<Entry> whole = find_stacks(profile);
  Profile own;
  own.entries = whole;
  move_waits_to(WaitPlace::kFirstInOwnCode, own);
  const bool has_applications = std::ranges::any_of(whole, [&](const Entry& entry) {
    return entry.task->application != whole.front().task->application;
  });

  std::vector<std::size_t> order(whole.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t index) { return stacks_[index].importance; });
  double all = 0;
  double pruned = 0;
  for (const std::size_t index : order) {
    PageStack& stack = stacks_[index];
    const CodeImage* application = whole[index].task->application;
    const PageIndex top =
        has_applications ? group_node(0, image_label(*application, false), application) : 0;
    stack.own_site = own.entries[index].site;
    all += stack.importance;
    if (nodes_.size() >= kMostNodes) {
      pruned += stack.importance;
      stack.node = descend(group_node(top, "[pruned]", nullptr), *stack.own_site);
      continue;
    }
    stack.node = descend(descend(top, whole[index].callers), *whole[index].site);
    if (whole[index].state == ThreadState::kRunning) continue;
    const PageIndex own_node = descend(descend(top, own.entries[index].callers), *stack.own_site);
    for (PageIndex node = stack.node; node > own_node; node = nodes_[node].parent) ++stack.climb;
  }
  if (pruned > 0) {
    left_out_.push_back(
        fmt::format("To keep the page quick, the rarest stacks, {:.1f}% of the cost, have [pruned] "
                    "in place of their callers; "
                    "self costs are exact. Select less for a page with all of them",
                    100 * pruned / all));
  }
}

std::vector<Entry> PageCalls::find_stacks(const Profile& profile) {
  const Costs totals = profile.total();
  std::vector<Entry> distinct;
  absl::flat_hash_map<std::tuple<const CodeImage*, const Caller*, const Site*, bool>, PageIndex>
      indices;
  stack_of_entry_.reserve(profile.entries.size());
  for (const Entry& entry : profile.entries) {
    const PageIndex index = intern_row(
        indices,
        {entry.task->application, entry.callers, entry.site, entry.state == ThreadState::kRunning},
        distinct, entry);
    stacks_.resize(distinct.size());
    stacks_[index].importance += percent_of(entry.cost.weight, totals[entry.column].weight);
    stack_of_entry_.push_back(index);
  }
  return distinct;
}

PageIndex PageCalls::group_node(PageIndex parent, const std::string& name, const CodeImage* image) {
  const auto [group, is_new] =
      stand_ins_.try_emplace(image != nullptr ? image->row.path + "/" + name : name);
  if (is_new) group->second = {.image = image, .name = name};
  groups_.insert(&group->second);
  return child(parent, place_index({function_index(&group->second)}));
}

PageIndex PageCalls::descend(PageIndex top, const Caller* callers) {
  return caller_nodes_.descend(
      top, callers, [this](PageIndex node, const Site& site) { return descend(node, site); });
}

PageIndex PageCalls::descend(PageIndex node, const Site& site) {
  std::vector<PageIndex>& places = site_places_[&site];
  for (std::size_t frame = site.frames.size(); places.size() < site.frames.size();) {
    const auto& [function, position] = site.frames[--frame];
    places.push_back(place_index({function_index(function), line_index(position, site.image),
                                  frame == 0 ? &site : nullptr}));
  }
  for (const PageIndex place : places) node = child(node, place);
  return node;
}

PageIndex PageCalls::place_index(const PagePlace& place) {
  return intern_row(place_indices_, {place.function, place.line, place.site}, places_, place);
}

PageIndex PageCalls::child(PageIndex parent, PageIndex place) {
  return intern_row(node_indices_, {parent, place}, nodes_, {parent, place});
}

PageIndex PageCalls::function_index(const Function* function) {
  return intern_row(function_indices_, function, functions_, function);
}

// Images share a header. But two builds of one program may have had different sources, and two
// programs may each have a "main.c".
PageIndex PageCalls::line_index(SourceLine line, const CodeImage* image) {
  if (!line.is_known()) return 0;
  const PageIndex file =
      intern_row(file_indices_, source_identity(line.file, *image), files_, {line.file, image});
  return intern_row(line_indices_, {file, line.line}, lines_, {file, line.line});
}

}  // namespace opsample
