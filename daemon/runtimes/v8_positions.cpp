#include "daemon/runtimes/v8_positions.h"

#include <set>
#include <tuple>

#include <absl/hash/hash.h>

namespace opsample {
namespace {

constexpr std::size_t kBytesOfAllPositions = 64 << 20;
constexpr std::size_t kBytesOfClaim = 16;
constexpr std::size_t kBytesOfFunction = 64;
constexpr std::size_t kMostClaimants = 256;

std::size_t hash_of_function(const CodeObjectRow& function) {
  return absl::HashOf(function.name, function.file, function.first_line);
}

}  // namespace

void V8Positions::add_baseline(const CodeObjectRow& function,
                               std::span<const V8Position> positions) {
  const std::lock_guard lock(mutex_);
  is_incomplete_ |= *budget_ > kBytesOfAllPositions || bytes_ > kBytesOfAllPositions / 4;
  if (is_incomplete_) return;
  std::size_t bytes = 0;
  const auto [known, is_new] = functions_.try_emplace(
      hash_of_function(function), FunctionIndex{static_cast<std::uint32_t>(files_.size())});
  if (is_new) {
    auto file = std::make_shared<const std::string>(function.file);
    const auto [distinct, is_new_file] = distinct_files_.try_emplace(*file, file);
    files_.push_back(distinct->second);
    bytes += kBytesOfFunction + (is_new_file ? kBytesOfFunction + file->size() : 0);
  }
  for (const V8Position position : positions)
    bytes += claims_.emplace(position, known->second).second ? kBytesOfClaim : 0;
  bytes_ += bytes;
  *budget_ += bytes;
}

std::vector<V8Positions::FunctionIndex> V8Positions::claimants_of(V8Position position) const {
  std::vector<FunctionIndex> claimants;
  for (auto claim = claims_.lower_bound({position, {}});
       claim != claims_.end() && claim->first == position; ++claim) {
    if (claimants.size() == kMostClaimants) return {};
    claimants.push_back(claim->second);
  }
  return claimants;
}

// Many files have code at one line and column. The function that was inlined is the one that also
// has most of the other positions.
std::shared_ptr<const std::string> V8Positions::elected_file(V8Position position,
                                                             Votes& votes) const {
  std::shared_ptr<const std::string> file;
  std::size_t most = 0;
  for (const FunctionIndex claimant : claimants_of(position)) {
    const auto& its_file = files_[static_cast<std::size_t>(claimant)];
    if (votes[claimant] == most && its_file != file) file = nullptr;
    if (votes[claimant] > most) std::tie(most, file) = std::tie(votes[claimant], its_file);
  }
  return file && !file->empty() ? file : nullptr;
}

std::vector<std::shared_ptr<const std::string>> V8Positions::files_of(
    const CodeObjectRow& function, std::span<const V8Position> positions) const {
  const std::lock_guard lock(mutex_);
  const auto own = functions_.find(hash_of_function(function));
  const auto is_own = [&](V8Position position) {
    if (position == positions.front() && position.line == function.first_line) return true;
    if (own != functions_.end()) return claims_.contains({position, own->second});
    // V8 compiles baseline code in batches, which a small script may never fill.
    return !is_incomplete_ && position.line >= function.first_line &&
           claimants_of(position).empty();
  };
  Votes votes;
  for (const V8Position position : std::set(positions.begin(), positions.end())) {
    if (is_own(position)) continue;
    for (const FunctionIndex claimant : claimants_of(position)) ++votes[claimant];
  }
  const bool can_elect = own != functions_.end() && !is_incomplete_;
  const auto own_file = std::make_shared<const std::string>(function.file);
  std::vector<std::shared_ptr<const std::string>> files;
  for (const V8Position position : positions)
    files.push_back(is_own(position) ? own_file
                    : can_elect      ? elected_file(position, votes)
                                     : nullptr);
  return files;
}

}  // namespace opsample
