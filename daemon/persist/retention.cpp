#include "daemon/persist/retention.h"

#include <malloc.h>

#include "libsample/base/error.h"
#include "libsample/base/format.h"
#include "libsample/store/image_copies.h"
#include "libsample/store/session_paths.h"
#include "libsample/store/session_reader.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

// Percentages of --max-size. Half of that is for copies of images. The database's half must also
// hold SQLite's write-ahead log, and the rows that arrive while ageing catches up. So ageing starts
// well below it, at kShrinkFrom, and goes on down to kShrinkTo. Above kHurryFrom it has no time
// limit.
constexpr std::uint64_t kShrinkTo = 26;
constexpr std::uint64_t kShrinkFrom = 32;
constexpr std::uint64_t kHurryFrom = 36;
constexpr std::uint64_t kLongestLog = 3;
constexpr std::uint64_t kAllOfIt = 50;
constexpr std::uint64_t kFlatCounts = 17;         // those without stacks
constexpr std::uint64_t kBytesOfAFlatCount = 70;  // with its total and its frame

constexpr auto kTimeForEachCommit = 300ms;
constexpr int kMostHurry = 4;    // each round in a hurry may do twice as much as the last
constexpr int kStepsOfKeep = 8;  // samples outlive --keep by at most two of these

}  // namespace

Retention::Retention(const SessionDirectory& directory, SessionWriter& store, StoreLimits limits)
    : directory_(directory), store_(store), limits_(limits) {
  constexpr std::uint64_t kUsualLogPages = 1000;
  const auto page_size = static_cast<std::uint64_t>(store_.database().number("PRAGMA page_size"));
  if (limits_.size != 0)
    store_.database().execute(
        fmt::format("PRAGMA wal_autocheckpoint = {}",
                    std::min(limits_.size / 100 * kLongestLog / page_size, kUsualLogPages)));
}

std::uint64_t Retention::used_bytes() const {
  const Database& database = store_.database();
  return static_cast<std::uint64_t>(
      (database.number("PRAGMA page_count") - database.number("PRAGMA freelist_count")) *
      database.number("PRAGMA page_size"));
}

// SQLite can't empty the write-ahead log while a reader holds an old snapshot, so the log then
// grows with every commit.
void Retention::check_room() const {
  const std::string file = session_file_name(kCurrentSession);
  const auto is_too_long = [&] {
    return session_size(directory_.pinned_path(file + "-wal")) >
           limits_.size / 100 * (kAllOfIt - kHurryFrom);
  };
  if (limits_.size == 0 || !is_too_long()) return;
  give_back_space();
  if (is_too_long())
    throw Error(
        "a program has held {} open for so long that its log has outgrown --max-size; close that "
        "program",
        directory_.shown_path(file));
}

void Retention::give_back_space() const {
  // Without waiting for readers, which would hold up every commit.
  const Database& database = store_.database();
  const std::int64_t patience = database.number("PRAGMA busy_timeout");
  database.execute(fmt::format(
      "PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = {}",
      patience));
}

void Retention::settle(WallTime now) {
  constexpr int kMostRounds = 100;
  for (int round = 0; round < kMostRounds; ++round) {
    const std::uint64_t before = used_bytes();
    run({}, now);
    const std::shared_ptr<UnusedRows> unused = take_unused();
    if (unused) remove(std::move(*unused));
    if (!is_shrinking_ || (unused && used_bytes() >= before)) break;
  }
  limit_copies();
}

void Retention::run(const LivingRows& living, WallTime now) {
  owner_.check();
  // Rolling up adds totals that can be half as large as the counts. Doing it whenever the session
  // has grown by 1% of the limit keeps the size from jumping.
  used_at_roll_up_ = std::min(used_at_roll_up_, used_bytes());
  if (limits_.size != 0 && used_bytes() > used_at_roll_up_ + limits_.size / 100) {
    store_.roll_up();
    used_at_roll_up_ = used_bytes();
  }
  if (!on_their_way_.expired()) return;
  try {
    age(living, now);
  } catch (const Error&) {
    start_over();
    throw;
  }
}

// Drops the slices that are older than --keep, and merges slices while the session is too large. It
// runs after a commit, and normally returns after kTimeForEachCommit, to go on after the next one.
// When a round is complete it lists the rows that nothing refers to any more. Those are deleted by
// remove(), once the counting thread has forgotten their ids.
void Retention::age(const LivingRows& living, WallTime now) {
  const auto is_above = [&](std::uint64_t percent) {
    return limits_.size != 0 && used_bytes() > limits_.size / 100 * percent;
  };
  is_shrinking_ = is_above(is_shrinking_ ? kShrinkTo : kShrinkFrom);
  const bool is_expiring =
      limits_.keep > 0s && std::chrono::abs(now - expired_at_) >= limits_.keep / kStepsOfKeep;
  if (!is_shrinking_ && !is_expiring) return;
  store_.roll_up();
  if (!ageing_) ageing_.emplace(store_.database());
  if (limits_.keep > 0s) ageing_->limit_width(limits_.keep / kStepsOfKeep);
  ageing_->catch_up();

  // Merging leaves stacks unused, but their space is freed only when remove() deletes them. So a
  // round rewrites a limited number of counts, and the size is measured again before the next.
  const bool hurries = is_above(kHurryFrom);
  hurried_rounds_ = hurries ? std::min(hurried_rounds_ + 1, kMostHurry) : 0;
  const std::size_t before = ageing_->counts();
  const std::size_t round = hurries ? before << hurried_rounds_ : before / 3;
  const MonotonicTime deadline =
      hurries ? MonotonicTime::max() : monotonic_now() + kTimeForEachCommit;
  for (bool is_done = false; !is_done;) {
    if (monotonic_now() > deadline) return;
    std::size_t counts = is_expiring ? ageing_->drop_some_before(now - limits_.keep) : 0;
    if (counts == 0 && is_shrinking_ && rewritten_ <= round && 2 * ageing_->counts() >= before &&
        is_above(kShrinkTo))
      counts = ageing_->merge_some(living, limits_.size / 100 * kFlatCounts / kBytesOfAFlatCount);
    rewritten_ += counts;
    is_done = counts == 0;
  }
  if (is_expiring) expired_at_ = now;
  if (rewritten_ > 0) give_back_space();
  if (std::exchange(rewritten_, 0) == 0 && !is_shrinking_) return;
  auto unused = std::make_shared<UnusedRows>(find_unused_rows(store_.database(), living));
  const std::lock_guard lock(mutex_);
  on_their_way_ = untaken_ = std::move(unused);
}

void Retention::start_over() {
  ageing_.reset();
  rewritten_ = 0;
}

std::shared_ptr<UnusedRows> Retention::take_unused() {
  const std::lock_guard lock(mutex_);
  return std::move(untaken_);
}

void Retention::remove(UnusedRows&& unused) {
  const bool has_images = !unused.images.empty();
  remove_unused_rows(store_.database(), std::move(unused));
  on_their_way_.reset();
  // SQLite soon reuses free pages, so the file is truncated only if it is too large, or with
  // --keep.
  if (limits_.keep > 0s ||
      session_size(directory_.pinned_path(session_file_name(kCurrentSession))) >
          limits_.size / 100 * kHurryFrom) {
    constexpr int kPagesAtOnce = 100;
    while (store_.database().number("PRAGMA freelist_count") > kPagesAtOnce)
      store_.database().execute(fmt::format("PRAGMA incremental_vacuum({})", kPagesAtOnce));
    give_back_space();
  }
  if (has_images) limit_copies();
  ::malloc_trim(0);  // ageing needs far more memory than recording, so give it back
}

void Retention::limit_copies() const {
  if (limits_.size == 0) return;
  limit_image_copies(directory_, limits_.size / 2, [this] {
    std::vector<std::string> hashes;
    Statement query(store_.database(),
                    "SELECT content_hash FROM images i LEFT JOIN (SELECT image_id, count(*) AS "
                    "frames FROM frames GROUP BY image_id) f "
                    "ON f.image_id = i.id GROUP BY content_hash ORDER BY total(frames) DESC");
    while (query.step()) query.read(hashes.emplace_back());
    return hashes;
  });
}

}  // namespace opsample
