#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "daemon/images/safe_lookup.h"
#include "libsample/base/file.h"
#include "libsample/base/types.h"

namespace opsample {

// The root folders of chroots and containers, for finding the files of a process that exited
// before its records were read.
class ProcessRoots {
 public:
  ProcessRoots();

  // Remembers the thread's root, if the thread still lives.
  void note(Tid tid);
  // Every root that can still be reached, this process's own first.
  std::vector<Fd> all();
  // The thread itself, and then threads in each of the other roots.
  Witnesses witnesses(Tid tid) const;
  // An open folder blocks `umount`, so roots are soon reached only through their processes.
  void close_idle(MonotonicTime before);

 private:
  using Key = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>;  // device, inode, mount
  struct Root {
    Fd folder;
    MonotonicTime used;
    std::vector<Tid> witnesses;
  };

  static std::optional<Key> key_of(const Fd& folder);
  static Fd open_through(Tid witness, const Key& key);

  std::optional<Key> own_;
  std::map<Key, Root> roots_;
};

}  // namespace opsample
