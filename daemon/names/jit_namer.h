#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/images/openers.h"
#include "daemon/names/jit_map.h"
#include "libsample/base/owner_thread.h"

namespace opsample {

// Saves the names of sampled generated code from each process's /tmp/perf-PID.map. A map is read
// as it grows, at a dump, and once more after its process has gone: Java writes it only then.
// Openers do the reading.
class JitNamer {
 public:
  explicit JitNamer(Openers& openers) : openers_(openers) {}

  // Ignores an image that is not generated code.
  void watch(ImageId id, const ImagePtr& image);
  void add_frames(const std::vector<FrameRow>& frames);

  // Has maps read in turn, as far as their share of a CPU allows.
  void read_some();
  // Has every map read, whatever it costs. is_up_to_date() sees this through.
  void read_all();
  bool is_up_to_date();
  // Adds the names that have been read.
  void collect(Batch& batch);
  void forget();

 private:
  struct Reader;  // an opener has it to itself while it reads
  struct Reading {
    std::vector<SymbolRow> symbols{};
    std::optional<std::string> problem{};  // nothing if the map was not read
    Nanoseconds cpu_time{};
  };
  struct Watched {
    ImageRow row;
    std::weak_ptr<const Image> image;
    Answer<std::optional<JitMapLocation>> location;
    std::shared_ptr<Reader> reader;

    std::vector<FileOffset> new_addresses{};
    std::optional<Answer<Reading>> reading{};
    bool is_due = false;
    bool has_had_last_reading = false;
    Nanoseconds last_cost{};
  };

  void take_readings();
  void begin_reading(Watched& watched);

  OwnerThread owner_;
  Openers& openers_;
  std::map<ImageId, Watched> images_;
  Batch names_;
  ImageId last_turn_{};
  Nanoseconds credit_{};  // CPU time that reading may still take
  MonotonicTime credited_ = monotonic_now();
};

}  // namespace opsample
