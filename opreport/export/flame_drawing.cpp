#include "opreport/export/flame_drawing.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/render/document.h"
#include "libsample/render/labels.h"
#include "opreport/call_reports.h"

namespace opsample {
namespace {

constexpr const char* kScript =
#include "opreport/export/flame_graph.js.inc"
    ;
constexpr const char* kStyle =
#include "opreport/export/flame_graph.css.inc"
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

struct PlacedBox {
  std::size_t node;
  std::string name;
  FlameBox box;
  std::size_t depth = 0;
  std::uint64_t start = 0;
};

// Left to right by name, as is the custom: the same path then lies in the same place in every
// graph.
std::vector<PlacedBox> lay_out(const std::vector<CallNode>& tree, const Grouping& groups,
                               const FlameDrawing& drawing, double threshold) {
  std::vector<PlacedBox> boxes{{0, "all", drawing.box(0)}};
  for (std::size_t next = 0; next < boxes.size(); ++next) {
    std::vector<PlacedBox> children;
    for (const std::size_t child : tree[boxes[next].node].children) {
      FlameBox box = drawing.box(child);
      if (box.size.weight > 0 &&
          percent_of(box.size.weight, boxes.front().box.size.weight) >= threshold)
        children.push_back(
            {child, node_label(tree[child].key, groups), std::move(box), boxes[next].depth + 1});
    }
    std::ranges::stable_sort(children, {}, &PlacedBox::name);
    std::uint64_t start = boxes[next].start;
    for (PlacedBox& child : children) {
      child.start = std::exchange(start, start + child.box.size.weight);
      boxes.push_back(std::move(child));
    }
  }
  return boxes;
}

std::string box_element(const PlacedBox& placed, const Function* function, std::size_t row,
                        std::uint64_t total) {
  const Cost size = placed.box.size;
  const std::string name = escaped(placed.name);
  const std::string image = function == nullptr || is_stand_in(*function)
                                ? ""
                                : escaped(image_label(*function->image, false));
  const std::string note = escaped(placed.box.note);
  return fmt::format(
      R"(<svg class="box {} s{}" x="{:.4f}%" y="{}" width="{:.4f}%" height="{}" data-depth="{}" data-start="{}" data-weight="{}" )"
      R"(data-samples="{}" data-image="{}"{}><title>{}: {}</title><rect/><text x="4" y="13">{}</text></svg>)"
      "\n",
      placed.box.classes, std::hash<std::string>{}(name) % 4, percent_of(placed.start, total),
      kTop + row * kRowHeight, percent_of(size.weight, total), kRowHeight, placed.depth,
      placed.start, size.weight, size.samples, image,
      note.empty() ? "" : " data-note=\"" + note + "\"", name,
      note.empty() ? fmt::format("{}, {:.2f}%", counted(size.samples, "sample"),
                                 percent_of(size.weight, total))
                   : note,
      name);
}

std::string heading(const FlameDrawing& drawing, double threshold) {
  std::string legend;
  for (const auto& [classes, meaning] : drawing.legend)
    legend += fmt::format(R"(<span class="key {}">{}</span>)", classes, meaning);
  return fmt::format(
      R"(<foreignObject id="heading" width="100%" height="{}"><header xmlns="http://www.w3.org/1999/xhtml">)"
      R"(<div><h1>{}</h1><nav id="controls" hidden="hidden"><output id="matched"></output>)"
      R"(<input id="search" type="search" placeholder="Search (press /)…" aria-label="Search functions"/>)"
      R"(<button id="reset">Reset zoom</button><button id="invert" aria-pressed="{}"{}>Invert</button></nav></div>)"
      R"(<div><p>{} · frames under {}% are not drawn</p><nav>{}</nav></div><div><p id="details"></p></div></header></foreignObject>)",
      kTop - 6, escaped(drawing.title), drawing.is_inverted,
      drawing.can_invert ? "" : R"( hidden="hidden")", escaped(drawing.facts), threshold, legend);
}

}  // namespace

std::string draw_flames(const std::vector<CallNode>& tree, const Grouping& groups,
                        const FlameDrawing& drawing) {
  const double threshold = std::max(drawing.threshold, kNarrowest);
  const std::vector<PlacedBox> boxes = lay_out(tree, groups, drawing, threshold);
  const std::size_t rows = boxes.back().depth + 1;
  std::string svg = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%\" "
      "height=\"{}\">\n<title>{}</title>\n<style>{}</style>\n"
      "<rect id=\"paper\" width=\"100%\" height=\"100%\"/>\n<svg id=\"boxes\" x=\"1%\" "
      "width=\"98%\">\n",
      kTop + (rows + 1) * kRowHeight, escaped(drawing.title), kStyle);
  for (const PlacedBox& box : boxes) {
    svg += box_element(box, tree[box.node].key.function,
                       drawing.is_inverted ? box.depth : rows - 1 - box.depth,
                       boxes.front().box.size.weight);
  }
  return svg + fmt::format("</svg>\n{}\n<script><![CDATA[\n{}]]></script>\n</svg>\n",
                           heading(drawing, threshold), kScript);
}

}  // namespace opsample
