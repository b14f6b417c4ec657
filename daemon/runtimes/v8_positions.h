#pragma once

// V8's line table for optimized code has the lines of the functions that are inlined in it, but
// from node 18 it gives them all the outer function's file. Its table for a function's baseline
// code has that function's own positions alone. So those tell whose a line and column are.

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "libsample/store/rows.h"

namespace opsample {

struct V8Position {
  std::uint32_t line = 0;
  std::uint32_t column = 0;

  auto operator<=>(const V8Position&) const = default;
};

// Those of one process. Threads share it.
class V8Positions {
 public:
  using Budget = std::shared_ptr<std::atomic<std::size_t>>;  // the bytes that all processes use

  explicit V8Positions(Budget budget) : budget_(std::move(budget)) {}
  V8Positions(const V8Positions&) = delete;
  V8Positions& operator=(const V8Positions&) = delete;
  ~V8Positions() { *budget_ -= bytes_; }

  void add_baseline(const CodeObjectRow& function, std::span<const V8Position> positions);
  // The file of each position in the function's optimized code; nothing where it isn't known.
  std::vector<std::shared_ptr<const std::string>> files_of(
      const CodeObjectRow& function, std::span<const V8Position> positions) const;

 private:
  enum class FunctionIndex : std::uint32_t {};
  using Votes = absl::flat_hash_map<FunctionIndex, std::size_t>;

  // Empty also if there are too many to be of use.
  std::vector<FunctionIndex> claimants_of(V8Position position) const;
  std::shared_ptr<const std::string> elected_file(V8Position position, Votes& votes) const;

  mutable std::mutex mutex_;
  Budget budget_;
  std::size_t bytes_ = 0;
  bool is_incomplete_ = false;
  absl::flat_hash_map<std::size_t, FunctionIndex> functions_;  // by a hash of name, file and line
  std::vector<std::shared_ptr<const std::string>> files_;      // by function
  absl::flat_hash_map<std::string_view, std::shared_ptr<const std::string>> distinct_files_;
  absl::btree_set<std::pair<V8Position, FunctionIndex>> claims_;
};

}  // namespace opsample
