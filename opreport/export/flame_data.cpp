#include "opreport/export/flame_data.h"

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/render/document.h"
#include "opreport/call_reports.h"

namespace opsample {
namespace {

// Each function and group once.
class FlameNames {
 public:
  explicit FlameNames(const Grouping& groups) : groups_(groups) { add("all", nullptr); }

  std::uint64_t index_of(const CallTree& tree, CallTree::Node node) {
    if (node == CallTree::kRoot) return 0;
    const Function* function = tree.function(node);
    if (function == nullptr) return add(node_label(tree.key(node), groups_), nullptr);
    const auto [known, is_new] = indices_.try_emplace(function);
    if (is_new) known->second = add(frame_label(*function), function);
    return known->second;
  }

  std::vector<Fields> take() { return std::move(list_); }

 private:
  std::uint64_t add(std::string name, const Function* function) {
    const bool is_code = function != nullptr && !is_stand_in(*function);
    Fields& fields = list_.emplace_back();
    fields.add("name", std::move(name));
    fields.add("image", is_code ? image_label(*function->image, false) : "");
    fields.add("kind", std::string(kind_of(function)));
    return list_.size() - 1;
  }

  const Grouping& groups_;
  std::vector<Fields> list_;
  absl::flat_hash_map<const Function*, std::uint64_t> indices_;
};

// Through Fields, a million numbers would each be an object.
template <class Value>
std::string number_array(std::size_t count, Value value_of) {
  std::string text = "[";
  for (CallTree::Node index = 0; index < count; ++index)
    text.append(index == 0 ? "" : ",").append(std::to_string(value_of(index)));
  return text + "]";
}

// Own costs, since most are 0.
std::string stack_columns(const CallTree& tree, const FlameDrawing& drawing, FlameNames& names) {
  using Node = CallTree::Node;
  const auto own = [&](const std::function<std::uint64_t(CostsView)>& figure) {
    return number_array(tree.size(), [&](Node node) { return figure(tree.self(node)); });
  };
  std::vector<std::string> weights;
  for (const FlameSide& side : drawing.sides) weights.push_back(own(side.weight));
  return fmt::format(
      R"({{"up":{},"name":{},"samples":{},"weights":[{}]}})",
      number_array(tree.size(), [&](Node node) { return node - tree.parent(node); }),
      number_array(tree.size(), [&](Node node) { return names.index_of(tree, node); }),
      drawing.box ? "[]" : own([](CostsView costs) { return costs.front().samples; }),
      join(weights, ","));
}

}  // namespace

std::string flame_data(const CallTree& stacks, const CallTree& drawn,
                       const std::vector<PlacedBox>& boxes, const Grouping& groups,
                       const FlameDrawing& drawing) {
  FlameNames names(groups);
  const std::string columns = stack_columns(stacks, drawing, names);
  std::vector<Fields> fixed;
  for (const PlacedBox& placed : drawing.box ? boxes : std::span<const PlacedBox>()) {
    Fields& fields = fixed.emplace_back();
    fields.add("parent", std::uint64_t{placed.parent});
    fields.add("name", names.index_of(drawn, placed.node));
    fields.add_cost(placed.box.size);
    fields.add("classes", placed.box.classes);
    fields.add("note", placed.box.note);
  }
  std::vector<Fields> sides;
  for (const FlameSide& side : drawing.sides) sides.emplace_back().add("name", side.name);
  Fields about;
  about.add("threshold", drawing.threshold);
  about.add("counted_event", printable(drawing.counted_event));
  about.add("sides", std::move(sides));
  about.add("boxes", std::move(fixed));
  about.add("names", names.take());
  return fmt::format(R"({{"about":{},"stacks":{}}})", to_json(about), columns);
}

}  // namespace opsample
