#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "daemon/images/safe_lookup.h"
#include "libsample/base/file.h"
#include "libsample/base/types.h"

namespace opsample {

// The root folders of chroots and containers, for finding the files of a process that exited
// before its records were read. Opener threads share it, and open folders only outside its lock.
class ProcessRoots {
 public:
  ProcessRoots();

  // Remembers the thread's root, if the thread still lives.
  void note(Tid tid);
  // Visits each root that can still be reached, this process's own first, until `visit` is content.
  void for_each(const std::function<bool(Fd root)>& visit) const;
  // The thread itself, and then threads in each of the other roots.
  MountViewers viewers(Tid tid) const;
  // An open folder blocks `umount`, so roots are soon reached only through their processes.
  void close_idle(MonotonicTime before);

 private:
  using Key = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>;  // device, inode, mount
  struct Root {
    std::shared_ptr<const Fd> folder;
    MonotonicTime used;
    std::vector<Tid> residents;  // some threads that have had this root
  };

  static std::optional<Key> key_of(const Fd& folder);
  static Fd open_through(Tid resident, const Key& key);
  std::map<Key, Root> snapshot() const;
  void forget_departed(const Key& key, const std::vector<Tid>& residents);

  const std::optional<Key> own_;
  mutable std::mutex mutex_;
  std::map<Key, Root> roots_;
};

}  // namespace opsample
