#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "daemon/import/perf_file.h"
#include "daemon/perf_decoder.h"
#include "daemon/sample_counter.h"

namespace opsample {

// A first pass over a perf.data, for what must be known before its first sample is charged.
class PerfSurvey {
 public:
  // Throws if the file has no samples to read.
  PerfSurvey(const PerfFile& file, const std::string& name);

  // Nothing for a record that is of no use; throws for a malformed one.
  std::optional<Record> decode(std::string_view bytes) const;

  const RunDescription& description() const { return description_; }
  MonotonicTime first_sample() const { return first_sample_; }
  MonotonicTime last_sample() const { return last_sample_; }
  Nanoseconds wall_offset() const { return wall_offset_; }
  WallTime written() const { return written_; }

  // Empty if the file has none for that path.
  std::string build_id(const std::string& path) const;
  // Whether different files were mapped under this path. perf keeps one build ID for them all.
  bool is_shared_path(const std::string& path) const;
  // Where the recorded kernel lay: its path, such as "[kernel.kallsyms]_text", and that address.
  const std::optional<std::pair<std::string, RuntimeAddress>>& kernel() const { return kernel_; }

 private:
  struct Stream {
    PerfDecoder decoder;
    std::optional<std::size_t> event;  // none for the dummy that only tracks processes
  };

  void add_attribute(const PerfFile::Attribute& attribute);
  void add_feature(unsigned number, std::string_view bytes);
  void add_build_id(std::string_view record);
  void name_event(std::size_t stream, std::string_view name);
  void survey(std::string_view bytes);

  std::vector<Stream> streams_;
  absl::flat_hash_map<std::uint64_t, std::size_t> stream_of_id_;
  RunDescription description_;
  std::map<std::string, std::string> build_ids_;
  std::map<std::string, std::set<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>>> inodes_;
  std::optional<std::pair<std::string, RuntimeAddress>> kernel_;
  MonotonicTime first_sample_ = MonotonicTime::max();
  MonotonicTime last_sample_{};
  std::optional<Nanoseconds> clock_offset_;
  Nanoseconds wall_offset_{};
  WallTime written_;
};

}  // namespace opsample
