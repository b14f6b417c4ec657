#include "daemon/names/code_namer.h"

#include <algorithm>

#include "libsample/base/error.h"

namespace opsample {
namespace {

constexpr std::size_t kObjectsAtOnce = 1024;
constexpr std::size_t kBytesAtOnce = 16 << 20;
constexpr int kMostAttempts = 5;
constexpr std::size_t kMostWanted = 100'000;  // of a device; any more stay without a name

}  // namespace

void CodeNamer::add(ImageId id, const Image& image) {
  owner_.check();
  if (!image.describe) return;
  std::deque<Wanted>& wanted = queues_[image.mapped_as.device].wanted;
  if (wanted.size() < kMostWanted) wanted.emplace_back(id, image.describe);
}

CodeNamer::Fetched CodeNamer::fetch(const std::vector<Wanted>& wanted, int attempt) {
  Fetched fetched;
  std::size_t bytes = 0;
  for (; fetched.objects < wanted.size() && bytes < kBytesAtOnce; ++fetched.objects) {
    const auto& [id, describe] = wanted[fetched.objects];
    std::optional<DescribedCode> code;
    try {
      code = describe();
    } catch (const Error&) {
      // The openers try again. But a file that keeps failing must not hold up the others.
      if (attempt < kMostAttempts) throw;
    }
    if (!code) continue;
    bytes += code->row.code.size();
    fetched.rows.code_objects.emplace_back(std::move(code->row)).image = id;
    for (CodeLineRow& line : code->lines) {
      bytes += sizeof line + line.name.size() + line.file.size();
      fetched.rows.code_lines.emplace_back(std::move(line)).image = id;
    }
  }
  return fetched;
}

void CodeNamer::go_on() {
  owner_.check();
  for (auto& [device, queue] : queues_) {
    std::deque<Wanted>& wanted = queue.wanted;
    if (Fetched* fetched = queue.fetching ? queue.fetching->get() : nullptr) {
      rows_.append(std::move(fetched->rows));
      wanted.erase(wanted.begin(), wanted.begin() + static_cast<std::ptrdiff_t>(fetched->objects));
      queue.fetching.reset();
    }
    if (queue.fetching || wanted.empty()) continue;
    const auto end =
        wanted.begin() + static_cast<std::ptrdiff_t>(std::min(wanted.size(), kObjectsAtOnce));
    queue.fetching =
        openers_.ask(Lane::of_device(device), Urgency::kUrgent,
                     [some = std::vector(wanted.begin(), end), attempts = std::make_shared<int>()] {
                       return fetch(some, ++*attempts);
                     });
  }
  std::erase_if(queues_, [](const auto& entry) { return entry.second.wanted.empty(); });
}

bool CodeNamer::is_up_to_date() const {
  return std::ranges::all_of(queues_, [](const auto& entry) {
    const std::optional<Answer<Fetched>>& fetching = entry.second.fetching;
    return fetching && fetching->is_settled() && !fetching->is_answered();
  });
}

void CodeNamer::forget() {
  queues_.clear();
  rows_ = {};
}

}  // namespace opsample
