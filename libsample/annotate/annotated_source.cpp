#include "libsample/annotate/annotated_source.h"

#include <algorithm>
#include <array>
#include <set>

#include "libsample/profile/call_paths.h"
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

  // A sample counts once for a line and once for a file, in the innermost part that it has there.
  void add(const Entry& entry) {
    Costs& total = function_totals_[&entry.site->function()];
    total.resize(events_);
    total[entry.column] += entry.cost;
    seen_lines_.clear();
    seen_files_.clear();
    for_each_frame(entry, [&](const Frame& frame, const Site& site) {
      const bool is_own = seen_lines_.empty();
      const SourceLine line = frame.position.is_known() ? frame.position : SourceLine{};
      if (!seen_lines_.insert(line).second || (!is_own && !line.is_known())) return;
      const auto charge = [&](LineCosts& sum) {
        (is_own                ? sum.own
         : &site == entry.site ? sum.inlined
                               : sum.called)[entry.column] += entry.cost;
        if (is_own) sum.destinations.add(entry);
      };
      charge(rows_.try_emplace({&site.function(), line}, events_).first->second);
      if (!line.is_known()) return;
      AnnotatedFile& file = file_of(line.file, site.image);
      charge(file.lines.try_emplace(line.line, events_).first->second);
      if (seen_files_.insert(line.file).second) charge(file.total);
    });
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
  AnnotatedFile& file_of(std::string_view path, const CodeImage* image) {
    return files_
        .try_emplace(source_identity(path, *image), AnnotatedFile{path, image, LineCosts(events_)})
        .first->second;
  }

  std::size_t events_;
  std::map<std::pair<const Function*, SourceLine>, LineCosts> rows_;
  std::map<std::array<std::string_view, 3>, AnnotatedFile> files_;
  std::map<const Function*, Costs> function_totals_;
  std::set<SourceLine> seen_lines_;
  std::set<std::string_view> seen_files_;
};

}  // namespace

Costs LineCosts::all() const {
  Costs sum = own;
  add_costs(sum, inlined);
  add_costs(sum, called);
  return sum;
}

AnnotatedSource annotate_source(const Profile& profile, bool with_calls) {
  Annotator annotator(profile.columns.size());
  for (Entry entry : profile.entries) {
    if (!with_calls) entry.callers = nullptr;  // they may have served to select
    annotator.add(entry);
  }
  return annotator.finish();
}

}  // namespace opsample
