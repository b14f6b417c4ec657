#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_set.h>

#include "daemon/sources/import/perf_events.h"
#include "daemon/sources/import/perf_file.h"
#include "daemon/sources/record_sink.h"

namespace opsample {

// A first pass over a perf.data, for what must be known before its first sample is charged.
class PerfSurvey {
 public:
  // Throws if the file has no samples to read.
  PerfSurvey(const PerfFile& file, const std::string& name);

  const PerfEvents& events() const { return events_; }
  const RunDescription& description() const { return description_; }
  MonotonicTime first_sample() const { return first_sample_; }
  MonotonicTime last_sample() const { return last_sample_; }
  Nanoseconds wall_offset() const { return wall_offset_; }
  WallTime written() const { return written_; }

  bool has_generated_code() const { return has_generated_code_; }
  std::optional<MonotonicTime> next_exec(Pid pid, MonotonicTime after) const;
  // Empty if the file has none for that path.
  std::string build_id(const std::string& path) const;
  // Whether different files were mapped under this path. perf keeps one build ID for them all.
  bool is_shared_path(const std::string& path) const;
  // Where the recorded kernel lay: its path, such as "[kernel.kallsyms]_text", and that address.
  const std::optional<std::pair<std::string, RuntimeAddress>>& kernel() const { return kernel_; }

  // From Linux 6.19 a sample's user stack can come in a later record, which has the same cookie.
  // Null if that record is missing.
  const std::vector<RuntimeAddress>* deferred_stack(std::uint64_t cookie) const;
  // `perf record --off-cpu` adds up waits, and writes the sums as samples without a time after all
  // the other records. These are their records.
  const std::map<Tid, std::vector<std::string>>& timeless_samples() const { return timeless_; }

 private:
  void add_feature(unsigned number, std::string_view bytes);
  void add_build_id(std::string_view record);
  void add_deferred_stack(ByteReader reader);
  void survey(std::string_view bytes);

  PerfEvents events_;
  absl::node_hash_set<std::vector<RuntimeAddress>> distinct_stacks_;
  absl::flat_hash_map<std::uint64_t, const std::vector<RuntimeAddress>*> deferred_stacks_;
  std::map<Tid, std::vector<std::string>> timeless_;
  RunDescription description_;
  std::map<std::string, std::string> build_ids_;
  std::map<std::string, std::set<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>>> inodes_;
  std::optional<std::pair<std::string, RuntimeAddress>> kernel_;
  MonotonicTime first_sample_ = MonotonicTime::max();
  MonotonicTime last_sample_{};
  MonotonicTime first_record_ = MonotonicTime::max();
  MonotonicTime last_record_{};
  std::optional<Nanoseconds> clock_offset_;
  Nanoseconds wall_offset_{};
  WallTime written_;
  std::set<std::pair<Pid, MonotonicTime>> execs_;
  bool has_generated_code_ = false;
};

}  // namespace opsample
