#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "daemon/sources/import/perf_file.h"
#include "daemon/sources/perf/perf_decoder.h"
#include "libsample/store/rows.h"

namespace opsample {

// The events of a perf.data, and which of them wrote each record. perf has an attribute for each
// thing that it opened, and several of those can be one event to the user.
class PerfEvents {
 public:
  struct Decoded {
    Record record;
    SampleExtras extras;
    const perf_event_attr* attr;
    bool is_wrapped_wait = false;
  };

  void add(const PerfFile::Attribute& attribute);
  // `attribute` counts them in the order in which they were added.
  void name(std::size_t attribute, std::string_view name);
  // Joins the attributes that are one event on several kinds of core, and gives each event a name
  // of its own. Records that are decoded afterwards refer to the rows that it returns.
  std::vector<EventRow> finish();

  // Nothing for a record that is of no use; throws for a malformed one.
  std::optional<Decoded> decode(std::string_view bytes) const;
  // The event of a counter's id.
  std::optional<EventIndex> event_of(std::uint64_t id) const;

  bool has_precise_event() const;
  bool has_stacks() const;

 private:
  struct Stream {
    PerfDecoder decoder;
    std::optional<EventRow> row;  // none for the dummy that only tracks processes
    bool times_waits = false;     // it is the event of `perf record --off-cpu`
  };

  std::vector<Stream> streams_;
  absl::flat_hash_map<std::uint64_t, std::size_t> stream_of_id_;
  bool has_event_ = false;
  bool asked_for_build_ids_ = false;
};

}  // namespace opsample
