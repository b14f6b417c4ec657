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

PageCalls::PageCalls(const Profile& profile, const OwnCode& own_code) : own_(own_code) {
  group_index("all", "");
  group_index(std::string(kNoOwnCode), "");

  const std::vector<Entry> whole = find_stacks(profile);
  Profile own;
  own.columns = profile.columns;
  own.entries = whole;
  move_waits_to(WaitPlace::kFirstInOwnCode, own);
  has_applications_ = std::ranges::any_of(whole, [&](const Entry& entry) {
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
        has_applications_ ? child(0, place_index({application_index(*application)})) : 0;
    stack.own_site = own.entries[index].site;
    all += stack.importance;
    const bool is_pruned = nodes_.size() >= kMostNodes;
    pruned += is_pruned ? stack.importance : 0;
    stack.node = is_pruned ? pruned_stack(top, whole[index], *stack.own_site)
                           : descend(descend(top, whole[index].callers), *whole[index].site);
    if (whole[index].state == ThreadState::kRunning) {
      const std::string_view destination = own_.destination_of(whole[index]);
      nodes_[stack.node].destination =
          intern_row(destination_indices_, destination, destinations_, destination);
    }
    if (is_pruned || !is_in_a_call(whole[index], profile)) continue;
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
        indices, {entry.task->application, entry.callers, entry.site, is_in_a_call(entry, profile)},
        distinct, entry);
    stacks_.resize(distinct.size());
    stacks_[index].importance += percent_of(entry.cost.weight, totals[entry.column].weight);
    stack_of_entry_.push_back(index);
  }
  return distinct;
}

PageIndex PageCalls::group_index(const std::string& name, std::string_view key) {
  const auto [group, is_new] = stand_ins_.try_emplace(fmt::format("{}/{}", key, name));
  if (is_new) group->second = {.name = name};
  groups_.insert(&group->second);
  return function_index(&group->second);
}

PageIndex PageCalls::application_index(const CodeImage& application) {
  return group_index(image_label(application, false), application.row.path);
}

// It keeps its leaf and its innermost own frame, so that self costs stay exact either way.
PageIndex PageCalls::pruned_stack(PageIndex top, const Entry& entry, const Site& leaf) {
  const Site* owner = nullptr;
  for_each_frame(entry, [&](const Frame& frame, const Site& site) {
    if (owner == nullptr && own_.has(*frame.function)) owner = &site;
  });
  PageIndex node = child(top, place_index({group_index("[pruned]", "")}));
  if (owner != nullptr && owner != &leaf) {
    node = descend(node, *owner);
    node = child(node, place_index({group_index("[pruned]", own_.destination_of(entry))}));
  }
  return descend(node, leaf);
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

PageIndex PageCalls::find_line(SourceLine line, const CodeImage& image) const {
  const auto file = file_indices_.find(source_identity(line.file, image));
  if (file == file_indices_.end()) return 0;
  const auto found = line_indices_.find({file->second, line.line});
  return found == line_indices_.end() ? 0 : found->second;
}

}  // namespace opsample
