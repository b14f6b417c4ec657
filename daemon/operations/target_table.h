#pragma once

#include <map>
#include <span>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "daemon/bpf/kernel/shared_operations.h"
#include "daemon/count/sample_counter.h"

namespace opsample {

// The files, sockets and pipes of a run. Each kind has a bound of its own, so that a server's
// connections don't crowd out its files.
class TargetTable {
 public:
  static constexpr std::size_t kMostOfAKind = 10'000;

  // `told` is the kernel's memory of the names that it need not send again.
  TargetTable(SampleCounter& counter, std::span<bpf::KnownTarget> told)
      : counter_(counter), told_(told) {}

  void add(const TargetNamed& named);
  // Makes its row at the first use. 0 if it is not known.
  TargetId id_of(TargetKey key);
  void begin_run();

 private:
  using Names = absl::flat_hash_map<TargetKey, std::string>;
  struct Kind {
    absl::flat_hash_map<TargetKey, TargetId> ids;
    TargetId others{};
  };

  void ask_for_names_again();

  SampleCounter& counter_;
  std::span<bpf::KnownTarget> told_;
  std::map<TargetKind, Kind> kinds_;
  // A name counts towards the bound only once it is used, and those of processes that --image
  // leaves out never are. A call that is in progress may still need one of the earlier ones.
  Names names_;
  Names earlier_names_;
};

}  // namespace opsample
