#pragma once

#include <functional>

#include "libsample/compare/comparison.h"

namespace opsample {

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
