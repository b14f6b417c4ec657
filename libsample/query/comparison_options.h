#pragma once

#include "libsample/compare/comparison.h"
#include "libsample/query/open_profile.h"

namespace opsample {

OptionGroup comparison_options();

struct ComparisonRequest {
  ReportRequest old_side;
  ReportRequest new_side;
  bool is_braced = false;              // asked for as OProfile has it: { OLD } { NEW }
  std::optional<double> fail_above{};  // percent
};

// Nothing if the command line asks for no comparison.
std::optional<ComparisonRequest> read_comparison(const Arguments& arguments);

struct OpenedComparison {
  Comparison comparison;
  std::vector<std::string> caveats;
};
// `wanted` says which gaps in the names are worth a caveat.
OpenedComparison open_comparison(const ComparisonRequest& request, Detail detail, Names names,
                                 Names wanted, SourceFiles& sources);

// Throws if stacks are wanted and a side has none.
void require_stacks(const Comparison& comparison, Detail detail);

// For --fail-above. It says what has grown by more than noise and the limit.
class GrowthLimit {
 public:
  explicit GrowthLimit(std::optional<double> percent) : percent_(percent) {}

  void check(const Change& change, const ComparedEvent& event, const EventRow& row,
             const std::function<std::string()>& name);
  int exit_status() const;

 private:
  std::optional<double> percent_;
  std::vector<std::string> breaches_;
  bool has_doubts_ = false;
};

}  // namespace opsample
