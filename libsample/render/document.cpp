#include "libsample/render/document.h"

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

struct CsvCell {
  std::string operator()(std::nullptr_t) const { return {}; }
  std::string operator()(const std::vector<Fields>& /*list*/) const { return {}; }
  std::string operator()(const auto& number) const { return fmt::format("{}", number); }
  std::string operator()(const std::string& text) const { return csv_cell(text); }
};

}  // namespace

void Fields::add_text(std::string_view key, std::string_view text, std::string_view reason) {
  if (text.empty() && reason_.empty()) reason_ = reason;
  text.empty() ? add(key, nullptr) : add(key, std::string(text));
}

void Fields::add_address(std::string_view key, std::optional<ElfAddress> address) {
  add_text(key, address ? fmt::format("{:#x}", raw(*address)) : "");
}

void Fields::add_image(const CodeImage& image) {
  add_text("image", image.row.path);
  add_text("build_id", image.row.identity.build_id);
  add_text("content_hash", image.row.identity.content_hash);
  if (reason_.empty() && !image.row.identity.is_known()) reason_ = image.row.problem;
}

void Fields::add_function(const Function& function) {
  add_text("symbol", function.name, function.reason);
  add_address("symbol_address", function.address);
}

void Fields::add_line(SourceLine line, const CodeImage& image) {
  add_text("file", line.is_known() ? line.file : "", image.why_no_lines);
  add("line", line.is_known() ? std::optional<std::uint64_t>(line.line) : std::nullopt);
}

void Fields::add_frames(const Site& site) {
  std::vector<Fields> frames(site.frames.size());
  for (std::size_t i = 0; i < frames.size(); ++i) {
    frames[i].add_text("symbol", site.frames[i].function->name, site.frames[i].function->reason);
    frames[i].add_line(site.frames[i].position, *site.image);
  }
  add("frames", std::move(frames));
}

void Fields::add_cost(Cost cost, std::string_view samples_key, std::string_view weight_key) {
  add(samples_key, cost.samples);
  add(weight_key, cost.weight);
}

void Fields::add_destinations(const Destinations::Parts& parts) {
  std::vector<Fields> list;
  for (const auto& [name, cost] : parts) {
    list.emplace_back().add_text("name", name);
    list.back().add_cost(cost);
  }
  add_text("went_to", destinations_label(parts));
  add("destinations", std::move(list));
}

void Document::add_ratios(const Costs& costs) {
  for (const DerivedColumn& column : derived) rows.back().add(column.key, column.value(costs));
}

Fields& Document::add_row(std::size_t event) {
  Fields& row = rows.emplace_back();
  row.add_text("event", profile.columns[event].row.name);
  return row;
}

std::string csv_cell_of(const Value& value) { return std::visit(CsvCell{}, value); }

std::string to_csv(const Document& document) {
  if (document.rows.empty()) return "event,samples,weight,reason\n";
  std::string text;
  const auto is_cell = [](const Value& value) {
    return !std::holds_alternative<std::vector<Fields>>(value);
  };
  for (const auto& [key, value] : document.rows.front().all()) {
    if (is_cell(value)) text.append(key).append(",");
  }
  text += "reason\n";
  for (const Fields& row : document.rows) {
    for (const auto& [key, value] : row.all()) {
      if (is_cell(value)) text += csv_cell_of(value) + ",";
    }
    text += CsvCell{}(row.reason()) + "\n";
  }
  return text;
}

}  // namespace opsample
