#pragma once

#include <map>
#include <vector>

#include "daemon/names/jit_map.h"

namespace opsample {

// Saves the names of sampled generated code from each process's /tmp/perf-PID.map. A map is read
// as it grows, at a dump, and once more after its process has gone: Java writes it only then.
class JitNamer {
 public:
  void watch(const ImageRow& row, const JitMapPlace& place);
  // Adds symbols for the batch's frames. Unless `at_once`, a large map is read only now and then.
  // No later batch has frames of the `finished` images.
  void name_frames(Batch& batch, bool at_once, const std::vector<ImageId>& finished);
  void forget() { images_.clear(); }

 private:
  struct Watched {
    ImageRow row;
    JitMapPlace place;

    JitMapFilter filter{};
    bool has_new_addresses = false;
    FileStamp stamp{};
    bool was_final = false;
    MonotonicTime next_reading{};
  };

  static void read_map(Watched& watched, bool is_final, Batch& batch);

  std::map<ImageId, Watched> images_;
};

}  // namespace opsample
