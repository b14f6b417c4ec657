#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "libsample/base/file.h"

namespace opsample {

// Keeps, from one recording to the next, what is costly to find out. It is in a folder that only
// this process's user can enter. Where there is none, or anything fails, it is simply empty.
// Threads and daemons may share it.
class PrivateCache {
 public:
  // A kind of entry. Each key has one of its slots, and takes that from any other key, so the cache
  // is bounded without any tidying.
  struct Shelf {
    std::string_view name;
    std::uint32_t slots;
    std::size_t largest_entry;
  };

  // In `opsample/recording` below the folder. Without one, it keeps nothing.
  explicit PrivateCache(std::optional<std::string> folder) : base_(std::move(folder)) {}
  // Below $XDG_CACHE_HOME or ~/.cache.
  static PrivateCache of_this_user();

  // Nothing unless the entry is whole, and was stored under this very key.
  std::optional<std::string> find(const Shelf& shelf, std::string_view key) const;
  void store(const Shelf& shelf, std::string_view key, std::string_view value) const;

 private:
  enum class IfMissing { kFail, kCreate };
  Fd open_folder(IfMissing if_missing) const;

  std::optional<std::string> base_;
};

}  // namespace opsample
