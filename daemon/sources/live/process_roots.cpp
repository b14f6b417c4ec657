#include "daemon/sources/live/process_roots.h"

#include <sys/sysmacros.h>

#include <algorithm>

#include "daemon/sources/live/proc_files.h"

namespace opsample {
namespace {

constexpr std::size_t kMostWitnesses = 16;

}  // namespace

ProcessRoots::ProcessRoots() : own_(key_of(open_directory("/"))) {}

std::optional<ProcessRoots::Key> ProcessRoots::key_of(const Fd& folder) {
  struct statx status {};
  if (!folder || ::statx(folder.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                         STATX_INO | STATX_MNT_ID, &status) != 0) {
    return std::nullopt;
  }
  return Key(makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino,
             status.stx_mnt_id);
}

Fd ProcessRoots::open_through(Tid witness, const Key& key) {
  Fd folder = open_directory(task_path(witness, "root"));
  return key_of(folder) == key ? std::move(folder) : Fd();
}

void ProcessRoots::note(Tid tid) {
  Fd folder = safe_handle(AT_FDCWD, task_path(tid, "root"), {tid});
  const auto key = key_of(folder);
  if (!key || key == own_) return;
  Root& root = roots_[*key];
  root.folder = std::move(folder);
  root.used = monotonic_now();
  if (root.witnesses.size() == kMostWitnesses) {
    std::erase_if(root.witnesses, [&](Tid witness) { return !open_through(witness, *key); });
  }
  // The oldest are kept: they are the likeliest to live on.
  if (root.witnesses.size() < kMostWitnesses && std::ranges::count(root.witnesses, tid) == 0) {
    root.witnesses.push_back(tid);
  }
}

std::vector<Fd> ProcessRoots::all() {
  std::vector<Fd> folders;
  folders.push_back(open_directory("/"));
  for (auto& [key, root] : roots_) {
    Fd folder = root.folder.duplicate();
    for (const Tid witness : root.witnesses) {
      if (!folder) folder = open_through(witness, key);
    }
    if (folder) folders.push_back(std::move(folder));
  }
  return folders;
}

Witnesses ProcessRoots::witnesses(Tid tid) const {
  Witnesses threads{tid};
  for (const auto& [key, root] : roots_)
    threads.insert(threads.end(), root.witnesses.begin(), root.witnesses.end());
  return threads;
}

void ProcessRoots::close_idle(MonotonicTime before) {
  for (auto entry = roots_.begin(); entry != roots_.end();) {
    const Key& key = entry->first;
    Root& root = entry->second;
    if (root.used < before) {
      root.folder = Fd();
      while (!root.witnesses.empty() && !open_through(root.witnesses.front(), key)) {
        root.witnesses.erase(root.witnesses.begin());
      }
    }
    entry = root.folder || !root.witnesses.empty() ? std::next(entry) : roots_.erase(entry);
  }
}

}  // namespace opsample
