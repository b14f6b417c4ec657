#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>

#include "daemon/sources/live/process_roots.h"
#include "daemon/sources/records.h"

namespace opsample {

// Finds the files that running processes have mapped, and gives each build one image. Opener
// threads share it. Its lock is never held during a call to a file system, so one that hangs holds
// up nobody else. Whatever touches a file throws for a passing fault.
class MappedFiles {
 public:
  // Opened with O_PATH. It keeps a file within reach after it has been deleted.
  using Handle = std::shared_ptr<const Fd>;

  // Without a time, the mapping is one that exists now.
  ImagePtr identify(const MappedFile& file, Range<RuntimeAddress> range, Tid tid,
                    std::optional<WallTime> mapped);
  ImagePtr identify_jitdump(const MappedFile& file, Range<RuntimeAddress> range, Tid tid);
  // Empty if the file has gone or changed. It tries the handle first, if there is one.
  Fd open(const Mapping& mapping, Tid mapped_by, const Handle& handle);
  void note_root_of(Tid tid) { roots_.note(tid); }
  // Closes what has not been used for some seconds, since open files block `umount`.
  void tidy();

  // These three touch no file system.
  Handle handle_of(const Image& image);
  ImagePtr unidentified(const std::string& path, const std::string& problem);
  // Whether a file has been seen for the first time since the last call, or a Python has started.
  bool take_news() { return has_news_.exchange(false); }

 private:
  using FileKey = std::tuple<std::uint64_t, std::uint64_t, std::string>;  // device, inode, path
  struct KnownFile {
    ImagePtr image;
    WallTime changed{};
    Handle handle{};
    MonotonicTime used{};

    bool is_like(const struct stat& status) const {
      return image && image->stamp == FileStamp::of(status) &&
             changed == FileStamp::time_of(status.st_ctim);
    }
  };

  static FileKey key_of(const MappedFile& file) { return {file.device, file.inode, file.path}; }
  KnownFile recall(const MappedFile& file);
  // Returns the image to use, which is another thread's if that one identified the file first.
  ImagePtr remember(const MappedFile& file, ImagePtr image, const struct stat& status, Fd handle);
  Handle hold(Fd handle) const;

  ProcessRoots roots_;
  std::atomic<bool> has_news_ = false;
  const std::shared_ptr<int> open_handles_ = std::make_shared<int>();  // each holds a reference

  std::mutex mutex_;
  std::map<FileKey, KnownFile> files_;
  std::map<std::pair<std::string, std::string>, ImagePtr> unidentified_;
};

}  // namespace opsample
