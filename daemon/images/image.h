#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/images/answer.h"
#include "daemon/images/trampolines.h"
#include "libsample/base/file.h"
#include "libsample/store/rows.h"

namespace opsample {

// Tells whether a file is still the one that was seen, with the same contents.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  WallTime modified{};

  static WallTime time_of(timespec time) {
    return WallTime(std::chrono::seconds(time.tv_sec) + Nanoseconds(time.tv_nsec));
  }
  static FileStamp of(const struct stat& status) {
    return {status.st_dev, status.st_ino, status.st_size, time_of(status.st_mtim)};
  }
  bool operator==(const FileStamp&) const = default;
};

// A file as the kernel names it in a mapping.
struct MappedFile {
  std::string path{};
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t generation = 0;
  std::string build_id{};
};

// Where a process that generates code says what it has generated.
struct JitMapLocation {
  Pid named_after{};
  Pid running_as{};             // none for a process of a recording
  std::optional<uid_t> user{};  // who may have written the map
  WallTime process_started{};
  std::shared_ptr<Fd> folder{};  // the process's /tmp, if that is not this process's
  // Set once the process execs. The next program writes its map to the same path.
  std::shared_ptr<const std::atomic<WallTime>> program_ended{};
};

// A function of a script, as its runtime describes it. Its rows have no ids yet.
struct DescribedCode {
  CodeObjectRow row;
  std::vector<CodeLineRow> lines{};
};

// Code that can be sampled: a file, the kernel, or a stand-in that says why it is neither. It never
// changes once its source has passed it on, so any thread may read it. A stage keeps what it learns
// about an image in a PerImage of its own.
struct Image {
  struct Function {
    std::string name;  // empty if it is to be looked up in kallsyms
    std::uint64_t size = 0;
  };

  ImageRow row;            // without an id
  bool is_opaque = false;  // all of its samples are charged to offset 0

  MappedFile mapped_as{};                     // of a file
  FileStamp stamp{};                          // of a file
  std::vector<struct stat> closed_folders{};  // above a file, as its process saw them
  RuntimeAddress base{};                      // of the kernel or a module: where offset 0 lies
  std::optional<Function> function{};         // of a BPF program
  Pid owner{};                                // of anonymous memory

  std::optional<Answer<std::optional<JitMapLocation>>> jit_map{};  // of anonymous memory
  std::shared_ptr<const Fd> jitdump{};  // opened with O_PATH, if the file is one to be believed
  // Of a code object. It may read the file that `mapped_as` names, so it is for an opener to call.
  std::function<std::optional<DescribedCode>()> describe{};
};

using ImagePtr = std::shared_ptr<const Image>;

inline std::shared_ptr<Image> make_image(ImageKind kind, std::string path,
                                         std::string problem = {}) {
  return std::make_shared<Image>(
      Image{.row = {.kind = kind, .path = std::move(path), .problem = std::move(problem)}});
}

// An image whose samples can't be told apart.
inline std::shared_ptr<Image> make_bucket(ImageKind kind, std::string path, std::string problem) {
  auto image = make_image(kind, std::move(path), std::move(problem));
  image->is_opaque = true;
  return image;
}

// The problem of an image whose file an opener is late with.
inline std::string why_unanswered(const Question& question) {
  const std::string failure = question.failure();
  return failure.empty() ? std::string(kNotAnswering) : "the daemon failed at the time: " + failure;
}

struct Mapping {
  Range<RuntimeAddress> range;
  FileOffset offset{};
  ImagePtr image{};
  Trampolines trampolines{};

  FileOffset offset_of(RuntimeAddress address) const {
    return image->is_opaque ? FileOffset{} : offset + (address - range.start);
  }
};

}  // namespace opsample
