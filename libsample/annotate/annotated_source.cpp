#include "libsample/annotate/annotated_source.h"

#include <algorithm>

#include "libsample/profile/table.h"

namespace opsample {
namespace {

std::vector<std::uint64_t> weights(const Costs& costs) {
  std::vector<std::uint64_t> result;
  result.reserve(costs.size());
  for (const Cost& cost : costs) result.push_back(cost.weight);
  return result;
}

class Annotator {
 public:
  explicit Annotator(std::size_t events) : events_(events) {}

  void add(const Site& site, const Costs& costs) {
    add_costs(function_totals_[&site.function()], costs);
    std::vector<SourceLine> seen;
    for (const Frame& frame : site.frames) {
      const bool is_own = &frame == &site.frames.front();
      const SourceLine line = frame.position.is_known() ? frame.position : SourceLine{};
      if (!is_own && (!line.is_known() || std::ranges::count(seen, line) > 0)) continue;
      const auto charge = [&](LineCosts& sum) { add_costs(is_own ? sum.own : sum.inlined, costs); };
      charge(rows_.try_emplace({&site.function(), line}, events_).first->second);
      if (!line.is_known()) continue;
      AnnotatedFile& file = file_of(line.file, site.image);
      charge(file.lines.try_emplace(line.line, events_).first->second);
      if (std::ranges::count(seen, line.file, &SourceLine::file) == 0) charge(file.total);
      seen.push_back(line);
    }
  }

  AnnotatedSource finish() {
    AnnotatedSource result;
    std::vector<FunctionTotal> totals;
    for (const auto& [function, costs] : function_totals_) totals.push_back({function, costs});
    std::ranges::sort(totals, {}, [](const FunctionTotal& total) {
      return std::tie(total.function->name, total.function->address);
    });
    for (const FunctionTotal& total : totals) {
      const SourceLine declared = total.function->declared;
      if (declared.is_known())
        file_of(declared.file, total.function->image).functions.emplace(declared.line, total);
    }
    for (auto& [key, file] : files_) {
      if (!file.lines.empty()) result.files.push_back(std::move(file));
    }
    std::ranges::stable_sort(result.files, std::greater{}, [](const AnnotatedFile& file) {
      return std::pair(!is_system_header(file.path), weights(file.total.all()));
    });
    for (const auto& [key, costs] : rows_) result.rows.push_back({key.first, key.second, costs});
    std::ranges::sort(result.rows, {}, [](const LineRow& row) {
      return std::tuple(~row.costs.own.front().weight, ~row.costs.inlined.front().weight,
                        row.position, std::string_view(row.function->image->row.path),
                        std::string_view(row.function->name), row.function->address);
    });
    return result;
  }

 private:
  // Images share a header's listing, but two builds of one program may have had different sources.
  AnnotatedFile& file_of(std::string_view path, const CodeImage* image) {
    return files_
        .try_emplace({path, image->build_mark}, AnnotatedFile{path, image, LineCosts(events_)})
        .first->second;
  }

  std::size_t events_;
  std::map<std::pair<const Function*, SourceLine>, LineCosts> rows_;
  std::map<std::pair<std::string_view, std::string_view>, AnnotatedFile> files_;
  std::map<const Function*, Costs> function_totals_;
};

}  // namespace

void LineCosts::add(const LineCosts& more) {
  add_costs(own, more.own);
  add_costs(inlined, more.inlined);
}

Costs LineCosts::all() const {
  Costs sum = own;
  add_costs(sum, inlined);
  return sum;
}

AnnotatedSource annotate_source(const Profile& profile) {
  Annotator annotator(profile.events.size());
  for (const Row& row : aggregate(profile, {.address = true}))
    annotator.add(*row.key.site, row.costs);
  return annotator.finish();
}

}  // namespace opsample
