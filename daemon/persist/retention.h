#pragma once

#include <memory>
#include <mutex>

#include "libsample/base/owner_thread.h"
#include "libsample/store/ageing.h"
#include "libsample/store/session_writer.h"
#include "libsample/store/unused_rows.h"

namespace opsample {

struct StoreLimits {
  std::uint64_t size = 0;  // half for the session, and half for its copies of images; 0 for none
  Nanoseconds keep{};      // 0 for ever
  // About 64 MB, for each 32 CPUs. Past these, samples are counted as lost.
  std::size_t waiting_rows = 1 << 20;
};

// Keeps a session within its limits. All but take_unused() is for the writing thread.
class Retention {
 public:
  Retention(const SessionDirectory& directory, SessionWriter& store, StoreLimits limits);

  // Throws if a reader has kept the log from being emptied until it has used up the room.
  void check_room() const;

  // Does a part of what is due, after a commit.
  void run(const LivingRows& living, WallTime now);
  // Does all that is due, before the first commit. A daemon that is restarted again and again would
  // otherwise never finish a round.
  void settle(WallTime now);
  // The session has been emptied.
  void start_over();

  // Rows for the counting thread to forget, or null. Nothing more is aged until they have been
  // given to remove(), or dropped.
  std::shared_ptr<UnusedRows> take_unused();
  void remove(UnusedRows&& unused);

  // Removes the least sampled images' copies, while those that only this session needs are too
  // large.
  void limit_copies() const;

 private:
  std::uint64_t used_bytes() const;
  void age(const LivingRows& living, WallTime now);
  void give_back_space() const;

  OwnerThread owner_;
  const SessionDirectory& directory_;
  SessionWriter& store_;
  StoreLimits limits_;
  std::optional<Ageing> ageing_;
  bool is_shrinking_ = false;
  std::size_t rewritten_ = 0;  // since unused rows were last looked for
  std::uint64_t used_at_roll_up_ = 0;
  int hurried_rounds_ = 0;
  WallTime expired_at_{};

  std::mutex mutex_;
  std::shared_ptr<UnusedRows> untaken_;
  std::weak_ptr<UnusedRows> on_their_way_;
};

}  // namespace opsample
