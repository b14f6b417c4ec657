#include "libsample/profile/table.h"

#include <algorithm>
#include <array>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/units.h"
#include "libsample/profile/call_paths.h"

namespace opsample {

namespace {

// `frame` is the level of the site's inline chain that the row is about.
RowKey key_of(RowKey key, const Site& site, const Frame& frame, const Grouping& grouping) {
  const Function* owner = nullptr;
  if (grouping.image || grouping.function) key.image = site.image;
  if (grouping.function) key.function = grouping.inlined ? frame.function : &site.function();
  if (grouping.lines != Grouping::Lines::kNone) {
    const Frame& shown =
        grouping.lines == Grouping::Lines::kOwn ? own_frame_of(site.frames) : frame;
    if (shown.position.is_known()) {
      key.line = shown.position;
      owner = shown.function;
    } else if (grouping.lineless_by_function) {
      key.function = &site.function();
    }
  }
  // A script's function belongs to its own file, wherever it is inlined.
  if (key.function != nullptr) owner = key.function;
  if (key.image != nullptr && site.code != nullptr && owner != nullptr) key.image = owner->image;
  if (grouping.address) key.site = &site;
  return key;
}

std::string_view label_of(const Origin& origin, std::string_view key) {
  if (key.empty()) return origin.all_labels;
  for (const std::string_view label : origin.labels) {
    if (label.substr(0, label.find('=')) == key) return label;
  }
  return {};
}

class RowSums {
 public:
  Row& at(const RowKey& key, std::size_t events) {
    const auto [known, is_new] = index_.try_emplace(key, rows_.size());
    if (is_new) rows_.push_back({key, Costs(events)});
    return rows_[known->second];
  }
  void add_inclusive(const RowKey& key, const Entry& entry, std::size_t events) {
    Row& row = at(key, events);
    row.inclusive.resize(events);
    last_counted_.resize(rows_.size());
    if (std::exchange(last_counted_[static_cast<std::size_t>(&row - rows_.data())], &entry) !=
        &entry)
      row.inclusive[entry.column] += entry.cost;
  }
  std::vector<Row> take() { return std::move(rows_); }

 private:
  absl::flat_hash_map<RowKey, std::size_t> index_;
  std::vector<Row> rows_;
  std::vector<const Entry*> last_counted_;
};

struct Sortable {
  const RowKey& key;
  CostsView costs;
};

std::strong_ordering compare_images(const CodeImage* a, const CodeImage* b) {
  if (a == b || a == nullptr || b == nullptr) return (a != nullptr) <=> (b != nullptr);
  return std::tie(a->row.path, a->build_mark) <=> std::tie(b->row.path, b->build_mark);
}

std::uint64_t address_of(const RowKey& key) {
  if (key.site != nullptr) return key.site->shown_address();
  return key.function != nullptr ? raw(key.function->address.value_or(ElfAddress{})) : 0;
}

std::strong_ordering compare(Sortable a, Sortable b, SortKey key) {
  const auto name = [](Sortable row) {
    return row.key.function != nullptr ? std::string_view(row.key.function->name) : "";
  };
  const auto source = [](Sortable row) {
    return row.key.function != nullptr && !row.key.line.is_known() ? row.key.function->declared
                                                                   : row.key.line;
  };
  switch (key) {
    case SortKey::kSamples:
      return std::lexicographical_compare_three_way(
          b.costs.begin(), b.costs.end(), a.costs.begin(), a.costs.end(),
          [](const Cost& x, const Cost& y) { return x.weight <=> y.weight; });
    case SortKey::kImage: return compare_images(a.key.image, b.key.image);
    case SortKey::kApplication: return compare_images(a.key.application, b.key.application);
    case SortKey::kSymbol: return name(a) <=> name(b);
    case SortKey::kSource: return source(a) <=> source(b);
    case SortKey::kAddress: return address_of(a.key) <=> address_of(b.key);
  }
  return std::strong_ordering::equal;
}

bool is_before(Sortable a, Sortable b, std::span<const SortKey> first_keys) {
  constexpr std::array kUsualKeys{SortKey::kSamples, SortKey::kImage,  SortKey::kApplication,
                                  SortKey::kSymbol,  SortKey::kSource, SortKey::kAddress};
  for (const std::span<const SortKey> keys : {first_keys, std::span<const SortKey>(kUsualKeys)}) {
    for (const SortKey key : keys) {
      if (const auto order = compare(a, b, key); std::is_neq(order)) return std::is_lt(order);
    }
  }
  const auto rest = [](const RowKey& key) {
    return std::tie(key.host, key.label, key.pid, key.tid, key.cpu, key.cgroup, key.process,
                    key.thread, key.state, key.command);
  };
  return std::pair(rest(a.key), a.key.operation.all()) <
         std::pair(rest(b.key), b.key.operation.all());
}

}  // namespace

RowKey group_of(const Entry& entry, const Grouping& grouping) {
  const Task& task = *entry.task;
  RowKey key;
  if (grouping.process || grouping.thread)
    std::tie(key.pid, key.process) = std::tie(task.pid, task.process_name);
  if (grouping.thread) std::tie(key.tid, key.thread) = std::tie(task.tid, task.thread_name);
  if (grouping.by_name) std::tie(key.pid, key.tid) = std::pair(Pid{}, Tid{});
  if (grouping.host) key.host = task.origin->host;
  if (grouping.label) key.label = label_of(*task.origin, grouping.label_key);
  if (grouping.command) key.command = task.command;
  if (grouping.cause) key.state = entry.state;
  if (grouping.time) key.slice = entry.slice;
  if (grouping.cpu) key.cpu = entry.cpu;
  if (grouping.cgroup) key.cgroup = task.cgroup;
  if (grouping.application) key.application = task.application;
  if (grouping.has_operations())
    key.operation = {entry.operation, grouping.operation, grouping.target, grouping.device};
  return key;
}

std::vector<Row> aggregate(const Profile& profile, const Grouping& grouping) {
  const std::size_t events = profile.columns.size();
  const Frame unnamed;
  RowSums sums;
  for (const Entry& entry : profile.entries) {
    const RowKey group = group_of(entry, grouping);
    const Frame& leaf = entry.site->frames.empty() ? unnamed : entry.site->frames.front();
    Row& row = sums.at(key_of(group, *entry.site, leaf, grouping), events);
    row.costs[entry.column] += entry.cost;
    row.destinations.add(entry);
    if (!grouping.children) continue;
    for_each_frame(entry, [&](const Frame& frame, const Site& site) {
      sums.add_inclusive(key_of(group, site, frame, grouping), entry, events);
    });
  }
  return sums.take();
}

std::vector<Row> nest(std::vector<Row> rows, void (*to_parent)(RowKey&)) {
  RowSums parents;
  for (Row& row : rows) {
    RowKey key = row.key;
    to_parent(key);
    Row& parent = parents.at(key, row.costs.size());
    add_costs(parent.costs, row.costs);
    parent.destinations.add(row.destinations);
    parent.children.push_back(std::move(row));
  }
  return parents.take();
}

void sort_rows(std::vector<Row>& rows, const std::vector<SortKey>& keys, bool reverse) {
  std::ranges::sort(rows, [&](const Row& a, const Row& b) {
    return is_before({a.key, a.ranking()}, {b.key, b.ranking()}, keys);
  });
  if (reverse) std::ranges::reverse(rows);
}

bool comes_before(const RowKey& a, CostsView a_costs, const RowKey& b, CostsView b_costs,
                  std::span<const SortKey> first_keys) {
  return is_before({a, a_costs}, {b, b_costs}, first_keys);
}

bool reaches(CostsView costs, CostsView total, double threshold) {
  for (std::size_t i = 0; i < costs.size(); ++i) {
    if (percent_of(costs[i].weight, total[i].weight) >= threshold) return true;
  }
  return false;
}

Costs sum_of(const std::vector<Row>& rows, std::size_t events) {
  Costs sum(events);
  for (const Row& row : rows) add_costs(sum, row.costs);
  return sum;
}

bool is_system_header(std::string_view path) {
  constexpr auto kFolders = std::to_array<std::string_view>(
      {"/usr/include/", "/usr/local/include/", "/include/c++/", "/lib/gcc/", "/lib/gcc-cross/",
       "/lib/clang/", "/lib/rustlib/", "/rust/deps/"});
  for (auto slash = path.find('/'); slash != std::string_view::npos;
       slash = path.find('/', slash + 1)) {
    const std::string_view rest = path.substr(slash);
    if (std::ranges::any_of(kFolders, [&](auto folder) {
          return rest.size() > 1 && rest[1] == folder[1] && rest.starts_with(folder);
        }))
      return true;
  }
  return path.starts_with("/rustc/");
}

}  // namespace opsample
