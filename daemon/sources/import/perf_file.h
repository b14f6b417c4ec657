#pragma once

#include <linux/perf_event.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/base/file.h"

namespace opsample {

// The records that perf adds to the kernel's.
enum PerfFileRecord : std::uint32_t {
  kFirstOwnRecord = 64,
  kAttributeRecord = 64,
  kTracingDataRecord = 66,
  kBuildIdRecord = 67,
  kRoundEndRecord = 68,
  kTraceRecord = 71,

  kFeatureRecord = 80,
  kCompressedRecord = 81,
  kPaddedCompressedRecord = 83,
};

// The container that `perf record` writes, to a file or to a pipe.
class PerfFile {
 public:
  struct Attribute {
    perf_event_attr attr;
    std::vector<std::uint64_t> ids;
  };
  struct Feature {
    unsigned number;
    std::string bytes;
  };

  // Throws unless the file starts as a perf.data does.
  explicit PerfFile(const std::string& path);

  const Fd& file() const { return file_; }
  // Both are empty for a piped file, which has them among its records.
  const std::vector<Attribute>& attributes() const { return attributes_; }
  const std::vector<Feature>& features() const { return features_; }

  // Passes on each record with its header, decompressed. It stops at the first that is malformed
  // or for which `visit` throws an Error, and then says where and why.
  std::optional<std::string> for_each_record(
      const std::function<void(std::string_view)>& visit) const;

 private:
  struct Section {
    std::uint64_t offset;
    std::uint64_t size;
  };

  std::optional<std::string> read(Section section) const;
  void read_attributes(Section section, std::uint64_t entry_size);
  void read_features(std::string_view bitmap);

  Fd file_;
  std::uint64_t size_ = 0;
  Section data_{};
  bool is_unfinished_ = false;
  std::vector<Attribute> attributes_;
  std::vector<Feature> features_;
};

// An attribute as any release of perf wrote it: longer or shorter than this build's.
perf_event_attr fit_attribute(std::string_view bytes);

}  // namespace opsample
