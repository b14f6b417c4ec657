#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libsample/profile/destinations.h"
#include "libsample/profile/profile.h"

namespace opsample {

// What a table's rows tell apart.
struct Grouping {
  enum class Lines { kNone, kOwn, kInnermost };

  bool host = false;
  bool label = false;
  std::string label_key{};  // empty for all the labels together
  bool process = false;
  bool command = false;
  bool thread = false;
  bool cpu = false;
  bool cgroup = false;
  bool application = false;
  bool cause = false;
  // These three need Detail::operations.
  bool operation = false;
  bool target = false;
  bool device = false;
  bool is_of_disks = false;  // its operations are requests, and not calls
  bool by_name = false;      // processes and threads of one name are one, and have no id
  bool time = false;
  bool image = false;
  bool function = false;
  bool inlined = false;  // an inlined function is a row, apart from the one that it is in
  Lines lines = Lines::kNone;
  bool lineless_by_function = false;  // code that has no line gets a row for each function
  bool address = false;
  bool children = false;  // callers get rows too, and every row its inclusive cost

  bool has_operations() const { return operation || target || device; }
  // In a tree, the groups' rows stand above those of the functions.
  bool is_top_function(std::size_t depth) const { return depth == (has_groups() ? 1 : 0); }
  bool has_groups() const {
    return host || label || process || command || thread || cpu || cgroup || application || cause ||
           has_operations();
  }
};

// The parts of an operation that a row is about.
struct OperationParts {
  const Operation* of = nullptr;
  bool has_name = false;
  bool has_target = false;
  bool has_device = false;

  std::string_view name() const { return has_name ? std::string_view(of->name) : ""; }
  std::string_view device() const { return has_device ? std::string_view(of->device) : ""; }
  std::string_view target() const {
    return has_target && of->target != nullptr ? std::string_view(of->target->name) : "";
  }
  std::array<std::string_view, 3> all() const { return {name(), target(), device()}; }
  bool operator==(const OperationParts& other) const {
    return of == other.of || all() == other.all();
  }
};

// The fields that the grouping leaves out are empty.
struct RowKey {
  Pid pid{};
  std::string_view process{};
  Tid tid{};
  std::string_view thread{};
  Cpu cpu = kUnknownCpu;
  std::string_view cgroup{};
  const CodeImage* application = nullptr;
  const CodeImage* image = nullptr;
  const Function* function = nullptr;
  SourceLine line{};
  const Site* site = nullptr;
  std::uint32_t slice = 0;
  ThreadState state{};
  std::string_view command{};
  OperationParts operation{};
  std::string_view host{};
  std::string_view label{};

  bool operator==(const RowKey&) const = default;
};

template <class Hash>
Hash AbslHashValue(Hash hash, const RowKey& key) {
  if (key.operation.of != nullptr) hash = Hash::combine(std::move(hash), key.operation.all());
  if (!key.host.empty() || !key.label.empty())
    hash = Hash::combine(std::move(hash), key.host, key.label);
  return Hash::combine(std::move(hash), key.pid, key.tid, key.cpu, key.cgroup, key.application,
                       key.image, key.function, key.line.line, key.site, key.slice, key.command,
                       key.pid == Pid{} ? key.thread : "", key.pid == Pid{} ? key.process : "");
}

struct Row {
  RowKey key;
  Costs costs;
  Costs inclusive{};  // with what it calls, counting a recursion once; empty unless asked for
  std::vector<Row> children{};
  Destinations destinations{};

  const Costs& ranking() const { return inclusive.empty() ? costs : inclusive; }
};

enum class SortKey { kSamples, kImage, kApplication, kSymbol, kSource, kAddress };

// The fields of the key that say who was running, and not what.
RowKey group_of(const Entry& entry, const Grouping& grouping);
// One row for each key, in no order.
std::vector<Row> aggregate(const Profile& profile, const Grouping& grouping);
// Puts rows under parents, whose keys `to_parent` makes from theirs.
std::vector<Row> nest(std::vector<Row> rows, void (*to_parent)(RowKey&));
// The keys that are not given break ties, in their usual order.
void sort_rows(std::vector<Row>& rows, const std::vector<SortKey>& keys, bool reverse);

// The usual order: the costlier first.
bool comes_before(const RowKey& a, CostsView a_costs, const RowKey& b, CostsView b_costs,
                  std::span<const SortKey> first_keys = {});

// Whether some event has at least this percentage of its total.
bool reaches(CostsView costs, CostsView total, double threshold);
Costs sum_of(const std::vector<Row>& rows, std::size_t events);

bool is_system_header(std::string_view path);
// The innermost frame that is not in a system header; else the function that was really called.
template <class Frames>
const auto& own_frame_of(const Frames& frames) {
  for (const auto& frame : frames) {
    if (frame.position.is_known() && !is_system_header(frame.position.file)) return frame;
  }
  return frames.back();
}

}  // namespace opsample
