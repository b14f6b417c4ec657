#pragma once

#include <optional>
#include <set>
#include <string>

#include "daemon/names/kernel_namer.h"
#include "daemon/persist/retention.h"
#include "libsample/base/owner_thread.h"
#include "libsample/store/session_writer.h"

namespace opsample {

// The writing thread's job: it puts batches into the session, and keeps that within its limits.
// When a write throws, its rows wait for the next one.
class StoreWriter {
 public:
  // `keep_previous` first moves what is stored to the session `previous`.
  StoreWriter(const SessionDirectory& directory, bool keep_previous,
              std::optional<KernelSymbols> kernel_symbols, StoreLimits limits);

  LastIds last_ids() const { return store_.last_ids(); }
  KernelNamer& kernel_namer() { return kernel_namer_; }
  Retention& retention() { return retention_; }

  void add(Batch batch);
  std::size_t unwritten_rows() const { return unwritten_.size(); }
  void write();
  // The work that follows a commit. `unused` has the rows that the counter has forgotten, if any.
  void maintain(const LivingRows& living, UnusedRows* unused);
  void roll_up();

  // False if there are no samples to save.
  bool save_as(const std::string& name);
  // Empties the session. The copies with these hashes stay, though no session has them.
  void reset(const std::set<std::string>& still_mapped);

 private:
  OwnerThread owner_;
  const SessionDirectory& directory_;
  SessionWriter store_;
  Retention retention_;
  KernelNamer kernel_namer_;
  Batch unwritten_;
  MonotonicTime rolled_up_ = monotonic_now();
};

}  // namespace opsample
