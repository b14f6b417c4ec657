#include "daemon/sources/live/process_roots.h"

#include <sys/sysmacros.h>

#include <algorithm>

#include "daemon/sources/live/proc_files.h"

namespace opsample {
namespace {

constexpr std::size_t kMostResidents = 16;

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

Fd ProcessRoots::open_through(Tid resident, const Key& key) {
  Fd folder = checked(open_directory(task_path(resident, "root")));
  return key_of(folder) == key ? std::move(folder) : Fd();
}

std::map<ProcessRoots::Key, ProcessRoots::Root> ProcessRoots::snapshot() const {
  const std::lock_guard lock(mutex_);
  return roots_;
}

void ProcessRoots::note(Tid tid) {
  auto folder = std::make_shared<const Fd>(safe_handle(AT_FDCWD, task_path(tid, "root"), {tid}));
  const auto key = key_of(*folder);
  if (!key || key == own_) return;
  std::vector<Tid> residents;
  {
    const std::lock_guard lock(mutex_);
    Root& root = roots_[*key];
    std::swap(root.folder, folder);  // the old one is closed after the lock is released
    root.used = monotonic_now();
    // The oldest are kept: they are the likeliest to live on.
    if (root.residents.size() < kMostResidents && std::ranges::count(root.residents, tid) == 0)
      root.residents.push_back(tid);
    residents = root.residents;
  }
  if (residents.size() == kMostResidents) forget_departed(*key, residents);
}

void ProcessRoots::forget_departed(const Key& key, const std::vector<Tid>& residents) {
  for (const Tid resident : residents) {
    if (open_through(resident, key)) continue;
    const std::lock_guard lock(mutex_);
    std::erase(roots_[key].residents, resident);
  }
}

void ProcessRoots::for_each(const std::function<bool(Fd root)>& visit) const {
  if (visit(checked(open_directory("/")))) return;
  for (const auto& [key, root] : snapshot()) {
    Fd folder = root.folder ? checked(root.folder->duplicate()) : Fd();
    for (const Tid resident : root.residents) {
      if (!folder) folder = open_through(resident, key);
    }
    if (folder && visit(std::move(folder))) return;
  }
}

MountViewers ProcessRoots::viewers(Tid tid) const {
  const std::lock_guard lock(mutex_);
  MountViewers threads{tid};
  for (const auto& [key, root] : roots_)
    threads.insert(threads.end(), root.residents.begin(), root.residents.end());
  return threads;
}

void ProcessRoots::close_idle(MonotonicTime before) {
  // The snapshot has the last reference to each folder that is dropped, so none is closed under the
  // lock.
  const std::map<Key, Root> earlier = snapshot();
  {
    const std::lock_guard lock(mutex_);
    for (auto& [key, root] : roots_) {
      if (root.used < before) root.folder = nullptr;
    }
    std::erase_if(roots_, [](const auto& entry) {
      return !entry.second.folder && entry.second.residents.empty();
    });
  }
  for (const auto& [key, root] : earlier) {
    if (root.used < before && !root.residents.empty() && !open_through(root.residents.front(), key))
      forget_departed(key, root.residents);
  }
}

}  // namespace opsample
