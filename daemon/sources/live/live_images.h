#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "daemon/sources/image_names.h"
#include "daemon/sources/live/process_roots.h"
#include "daemon/sources/records.h"
#include "daemon/sources/vdso.h"

namespace opsample {

// Gives each mapping of a running process its image, while the process is there to ask.
class LiveImages : public ImageFiles {
 public:
  // Sets the mapping's image. Without a time, the mapping is one that exists now.
  void identify(Mapping& mapping, const MappedFile& file, Pid pid, Tid tid,
                std::optional<WallTime> mapped);
  Fd open(const Mapping& mapping, Tid mapped_by) override;

  void saw_alive(Tid tid) { roots_.note(tid); }
  // The process has exec'd, or its pid has been reused: its generated code is another's now.
  void saw_new_program(Pid pid);
  // Whether a file has been seen for the first time since the last call.
  bool take_news() { return std::exchange(has_news_, false); }
  // Closes what has not been used for some seconds, since open files block `umount`.
  void tidy();

 private:
  using FileKey = std::tuple<std::uint64_t, std::uint64_t, std::string>;  // device, inode, path
  struct KnownFile {
    std::shared_ptr<Image> image;
    WallTime changed{};
    Fd handle{};
    MonotonicTime used{};
  };

  std::shared_ptr<Image> file_image(const MappedFile& file, Range<RuntimeAddress> range, Tid tid,
                                    std::optional<WallTime> mapped);
  std::shared_ptr<Image> adopt(KnownFile& known, const MappedFile& file, Fd handle, Tid tid);
  std::shared_ptr<Image> unidentified(const std::string& path, const std::string& problem);
  std::shared_ptr<Image> anonymous(Pid pid, Tid tid, const std::string& path);

  ProcessRoots roots_;
  VdsoImages vdsos_;
  std::map<FileKey, KnownFile> files_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Image>> unidentified_;
  std::map<std::pair<Pid, std::string>, std::weak_ptr<Image>> anonymous_;
  bool has_news_ = false;
};

}  // namespace opsample
