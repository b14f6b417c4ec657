// A flame graph as one SVG file. It is drawn in full here, so that it shows where scripts don't
// run.

#include <algorithm>

#include <fmt/core.h>

#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/report/document.h"
#include "libsample/report/labels.h"
#include "opreport/call_reports.h"

namespace opsample {
namespace {

constexpr const char* kScript =
#include "opreport/flame_graph.js.inc"
    ;
constexpr const char* kStyle =
#include "opreport/flame_graph.css.inc"
    ;

// flame_graph.js has the same two.
constexpr std::size_t kRowHeight = 18;
constexpr std::size_t kTop = 96;
constexpr double kNarrowest = 0.01;  // percent

// XML has no way to write a control character or a byte that is not UTF-8.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : as_utf8(printable(text))) {
    const bool is_special = c == '<' || c == '>' || c == '&' || c == '"';
    is_special ? result.append(fmt::format("&#{};", static_cast<int>(c))) : result.append(1, c);
  }
  return result;
}

std::string_view kind_of(const Function* function) {
  if (function == nullptr) return "group";
  if (is_stand_in(*function)) return "cut";
  if (function->is_inlined) return "inlined";
  const ImageKind kind = function->image->row.kind;
  if (is_kernel_code(kind)) return "kernel";
  return kind == ImageKind::kAnonymous ? "jit" : "user";
}

struct Box {
  const CallNode* node;
  std::size_t depth;
  std::uint64_t start;
};

// Left to right by name, as is the custom: the same path then lies in the same place in every
// graph.
std::vector<Box> lay_out(std::vector<CallNode>& tree, const Grouping& groups, double threshold) {
  std::vector<Box> boxes{{&tree.front(), 0, 0}};
  for (std::size_t next = 0; next < boxes.size(); ++next) {
    Box box = boxes[next];
    std::vector<std::pair<std::string, const CallNode*>> children;
    for (const std::size_t child : box.node->children) {
      const std::uint64_t weight = tree[child].inclusive.front().weight;
      if (weight > 0 && percent_of(weight, tree.front().inclusive.front().weight) >= threshold) {
        children.emplace_back(node_label(tree[child].key, groups), &tree[child]);
      }
    }
    std::ranges::sort(children);
    for (const auto& [name, child] : children) {
      boxes.push_back({child, box.depth + 1, box.start});
      box.start += child->inclusive.front().weight;
    }
  }
  return boxes;
}

std::string box_element(const Box& box, const std::string& name, std::size_t row,
                        std::uint64_t total) {
  const Cost cost = box.node->inclusive.front();
  const Function* function = box.node->key.function;
  const std::string image = function == nullptr || is_stand_in(*function)
                                ? ""
                                : escaped(image_label(*function->image, false));
  return fmt::format(
      R"(<svg class="box {} s{}" x="{:.4f}%" y="{}" width="{:.4f}%" height="{}" data-depth="{}" data-start="{}" data-weight="{}" )"
      R"(data-samples="{}" data-image="{}"><title>{}: {}, {:.2f}%</title><rect/><text x="4" y="13">{}</text></svg>)"
      "\n",
      kind_of(function), std::hash<std::string>{}(name) % 4, percent_of(box.start, total),
      kTop + row * kRowHeight, percent_of(cost.weight, total), kRowHeight, box.depth, box.start,
      cost.weight, cost.samples, image, name, counted(cost.samples, "sample"),
      percent_of(cost.weight, total), name);
}

std::string heading(const Profile& profile, bool is_inverted, double threshold) {
  const EventTotals& event = profile.events.front();
  const Cost total = profile.total().front();
  std::string facts = fmt::format("{} of {}", counted(total.samples, "sample"), event.row.name);
  if (event.row.unit == "ns")
    facts += fmt::format(" ({})", format_duration(Nanoseconds(total.weight)));
  facts +=
      fmt::format(" · {} · frames under {}% are not drawn", stacks_label(profile, 0), threshold);
  if (event.lost() > 0) facts += fmt::format(" · {} lost", event.lost());
  std::string legend;
  for (const char* kind : {"user", "inlined", "kernel", "jit"})
    legend += fmt::format(R"(<span class="key {0}">{0}</span>)", kind);
  return fmt::format(
      R"(<foreignObject id="heading" width="100%" height="{}"><header xmlns="http://www.w3.org/1999/xhtml">)"
      R"(<div><h1>{}{}</h1><nav id="controls" hidden="hidden"><output id="matched"></output>)"
      R"(<input id="search" type="search" placeholder="Search (press /)…" aria-label="Search functions"/>)"
      R"(<button id="reset">Reset zoom</button><button id="invert" aria-pressed="{}">Invert</button></nav></div>)"
      R"(<div><p>{}</p><nav>{}</nav></div><div><p id="details"></p></div></header></foreignObject>)",
      kTop - 6, escaped(profile.runs.front().target), profile.runs.size() > 1 ? " and others" : "",
      is_inverted, escaped(facts), legend);
}

}  // namespace

std::string flame_graph(const Profile& profile, const Layout& layout, double threshold) {
  const Grouping groups = top_groups(profile, layout);
  std::vector<CallNode> tree = build_call_tree(profile, groups, layout.direction);
  threshold = std::max(threshold, kNarrowest);
  const std::vector<Box> boxes = lay_out(tree, groups, threshold);
  const std::size_t rows = boxes.back().depth + 1;
  const bool is_inverted = layout.direction == Direction::kCallers;

  std::string svg = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%\" "
      "height=\"{}\">\n<title>{}</title>\n<style>{}</style>\n"
      "<rect id=\"paper\" width=\"100%\" height=\"100%\"/>\n<svg id=\"boxes\" x=\"1%\" "
      "width=\"98%\">\n",
      kTop + (rows + 1) * kRowHeight, escaped(profile.runs.front().target), kStyle);
  for (const Box& box : boxes) {
    svg += box_element(box, box.depth == 0 ? "all" : escaped(node_label(box.node->key, groups)),
                       is_inverted ? box.depth : rows - 1 - box.depth,
                       tree.front().inclusive.front().weight);
  }
  return svg + fmt::format("</svg>\n{}\n<script><![CDATA[\n{}]]></script>\n</svg>\n",
                           heading(profile, is_inverted, threshold), kScript);
}

}  // namespace opsample
