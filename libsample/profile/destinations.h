#pragma once

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

#include "libsample/profile/profile.h"

namespace opsample {

// Where the cost of one row went, by the entries' `destination`.
class Destinations {
 public:
  using Parts = std::vector<std::pair<std::string_view, Cost>>;

  void add(const Entry& entry) {
    if (entry.destination != nullptr) costs_[{*entry.destination, entry.column}] += entry.cost;
  }
  void add(const Destinations& more) {
    for (const auto& [key, cost] : more.costs_) costs_[key] += cost;
  }

  // Added up over `count` columns, the costliest first.
  Parts of(std::size_t first_column, std::size_t count = 1) const {
    Parts parts;
    for (const auto& [key, cost] : costs_) {
      if (key.second < first_column || key.second >= first_column + count) continue;
      if (parts.empty() || parts.back().first != key.first) parts.emplace_back(key.first, Cost{});
      parts.back().second += cost;
    }
    std::ranges::stable_sort(parts, std::greater{},
                             [](const auto& part) { return part.second.weight; });
    return parts;
  }

 private:
  std::map<std::pair<std::string_view, std::size_t>, Cost> costs_;
};

}  // namespace opsample
