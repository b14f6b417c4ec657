#include "opreport/export/flame_drawing.h"

#include <algorithm>

#include <absl/strings/str_replace.h>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/render/labels.h"
#include "opreport/call_reports.h"
#include "opreport/export/flame_data.h"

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
// Both in percent: a pixel in a window of a thousand, and a tenth of that for zooming.
constexpr double kNarrowestInTheFile = 0.1;
constexpr double kNarrowestWithANote = 0.01;

// XML has no way to write a control character, or U+FFFE and U+FFFF.
std::string escaped(std::string_view text) {
  return absl::StrReplaceAll(printable(text), {{"<", "&#60;"},
                                               {">", "&#62;"},
                                               {"&", "&#38;"},
                                               {"\"", "&#34;"},
                                               {"\uFFFE", "\uFFFD"},
                                               {"\uFFFF", "\uFFFD"}});
}

// Left to right by name, as is the custom: the same path then lies in the same place in every
// graph.
std::vector<PlacedBox> lay_out(const CallTree& tree, const Grouping& groups,
                               const FlameDrawing& drawing, double threshold) {
  const auto box_of = [&](CallTree::Node node) {
    return drawing.box
               ? drawing.box(node)
               : FlameBox{tree.inclusive(node).front(), std::string(kind_of(tree.function(node)))};
  };
  std::vector<PlacedBox> boxes{{CallTree::kRoot, "all", box_of(CallTree::kRoot)}};
  for (std::size_t next = 0; next < boxes.size(); ++next) {
    std::vector<PlacedBox> children;
    for (const CallTree::Node child : tree.children(boxes[next].node)) {
      FlameBox box = box_of(child);
      if (box.size.weight > 0 &&
          percent_of(box.size.weight, boxes.front().box.size.weight) >= threshold)
        children.push_back({child, node_label(tree.key(child), groups), std::move(box), next,
                            boxes[next].depth + 1});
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

// flame_graph.js says the same.
std::string amount_of(Cost size, const FlameDrawing& drawing) {
  const std::string samples = counted(size.samples, "sample");
  return drawing.counted_event.empty()
             ? samples
             : fmt::format("{} {} ({})", size.weight, escaped(drawing.counted_event), samples);
}

std::string box_element(const PlacedBox& placed, const Function* function, std::size_t row,
                        std::uint64_t total, const FlameDrawing& drawing) {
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
      placed.box.classes, placed.name.size() % 4, percent_of(placed.start, total),
      kTop + row * kRowHeight, percent_of(size.weight, total), kRowHeight, placed.depth,
      placed.start, size.weight, size.samples, image,
      note.empty() ? "" : " data-note=\"" + note + "\"", name,
      note.empty()
          ? fmt::format("{}, {:.2f}%", amount_of(size, drawing), percent_of(size.weight, total))
          : note,
      name);
}

std::string heading(const FlameDrawing& drawing) {
  const double least = drawing.box ? least_drawn(drawing) : drawing.threshold;
  const std::string left_out =
      least > 0 ? fmt::format(" · frames under {}% are not drawn", least) : "";
  std::string legend;
  for (const auto& [classes, meaning] : drawing.legend)
    legend += fmt::format(R"(<span class="key {}">{}</span>)", classes, meaning);
  return fmt::format(
      R"(<foreignObject id="heading" width="100%" height="{}"><header xmlns="http://www.w3.org/1999/xhtml">)"
      R"(<div><h1>{}</h1><nav id="controls" hidden="hidden"><output id="matched"></output>)"
      R"(<input id="search" type="search" placeholder="Search (press /)…" aria-label="Search functions"/>)"
      R"(<button id="reset">Reset zoom</button><button id="invert" aria-pressed="{}"{}>Invert</button></nav></div>)"
      R"(<div><p>{}{}</p><nav>{}</nav></div><div><p id="details"></p></div></header></foreignObject>)",
      kTop - 6, escaped(drawing.title), drawing.is_inverted,
      drawing.box ? R"( hidden="hidden")" : "", escaped(drawing.facts), left_out, legend);
}

}  // namespace

double least_drawn(const FlameDrawing& drawing) {
  return std::max(drawing.threshold, drawing.box ? kNarrowestWithANote : kNarrowestInTheFile);
}

std::string draw_flames(const CallTree& stacks, const CallTree& drawn, const Grouping& groups,
                        const FlameDrawing& drawing) {
  std::vector<PlacedBox> boxes = lay_out(drawn, groups, drawing, least_drawn(drawing));
  const std::string data = flame_data(stacks, drawn, boxes, groups, drawing);
  const std::uint64_t total = boxes.front().box.size.weight;
  std::erase_if(boxes, [&](const PlacedBox& placed) {
    return placed.depth > 0 && percent_of(placed.box.size.weight, total) < kNarrowestInTheFile;
  });
  const std::size_t rows = boxes.back().depth + 1;
  std::string svg = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%\" "
      "height=\"{}\">\n<title>{}</title>\n<style>{}</style>\n"
      "<rect id=\"paper\" width=\"100%\" height=\"100%\"/>\n<svg id=\"boxes\" x=\"1%\" "
      "width=\"98%\">\n",
      kTop + (rows + 1) * kRowHeight, escaped(drawing.title), kStyle + drawing.more_style);
  for (const PlacedBox& box : boxes) {
    svg += box_element(box, drawn.function(box.node),
                       drawing.is_inverted ? box.depth : rows - 1 - box.depth, total, drawing);
  }
  return svg + fmt::format(
                   "</svg>\n{}\n<script id=\"data\" type=\"application/json\">{}</script>\n"
                   "<script><![CDATA[\n{}]]></script>\n</svg>\n",
                   heading(drawing),
                   absl::StrReplaceAll(data, {{"<", "&#60;"}, {">", "&#62;"}, {"&", "&#38;"}}),
                   kScript);
}

}  // namespace opsample
