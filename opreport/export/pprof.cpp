// pprof's profile.proto, gzipped.

#include <absl/container/flat_hash_map.h>
#include <protozero/pbf_writer.hpp>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/profile/waits.h"
#include "libsample/render/labels.h"
#include "opreport/call_reports.h"
#include "opreport/export/gzip.h"

namespace opsample {
namespace {

using protozero::pbf_writer;

enum ProfileField : protozero::pbf_tag_type {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kTime = 9,
  kDuration = 10,
  kDefaultSampleType = 14,
};

// Messages of numbers alone, whose fields count from 1.
std::string numbers(std::initializer_list<std::uint64_t> fields) {
  std::string bytes;
  pbf_writer message(bytes);
  protozero::pbf_tag_type tag = 0;
  for (const std::uint64_t field : fields) {
    ++tag;
    if (field != 0) message.add_uint64(tag, field);
  }
  return bytes;
}

// The names that pprof's -inuse_space and its kin select; empty for other events.
std::string_view heap_sample_type(const EventRow& event) {
  switch (event.kind) {
    case EventKind::kAllocations: return "alloc_objects";
    case EventKind::kAllocatedBytes: return "alloc_space";
    case EventKind::kLiveBlocks: return "inuse_objects";
    case EventKind::kLiveBytes: return "inuse_space";
    case EventKind::kPeakBytes: return "peak_space";
    default: return {};
  }
}

// Each string, mapping, function and location is written when it is first needed.
class PprofWriter {
 public:
  explicit PprofWriter(const Profile& profile) : profile_(profile) { string(""); }

  std::string write() {
    for (const Column& event : profile_.columns) {
      if (event.row.is_of_heap()) {
        out_.add_message(kSampleType,
                         numbers({string(heap_sample_type(event.row)),
                                  string(event.row.unit == Unit::kBytes ? "bytes" : "count")}));
        continue;
      }
      const bool is_alone = profile_.columns.size() == 1;
      out_.add_message(
          kSampleType,
          numbers({string(is_alone ? "samples" : event.row.name + "_samples"), string("count")}));
      out_.add_message(kSampleType,
                       numbers({string(event.row.name),
                                string(event.row.measures_time() ? "nanoseconds" : "count")}));
    }
    const EventRow& first = profile_.columns.front().row;
    out_.add_uint64(kDefaultSampleType,
                    string(first.is_of_heap() ? heap_sample_type(first) : first.name));
    Nanoseconds sampled{};
    for (const RunRow& run : profile_.runs) sampled += run.sampled;
    out_.add_int64(kTime, profile_.runs.front().started.time_since_epoch().count());
    out_.add_int64(kDuration, sampled.count());
    // pprof takes the first mapping for the program.
    mapping(*std::ranges::max(profile_.entries, {}, [](const Entry& entry) {
               return entry.cost.weight;
             }).task->application);
    for (const Entry& entry : profile_.entries) sample(entry);
    return gzip(bytes_, 6);
  }

 private:
  template <class Key, class Write>
  static std::uint64_t intern(absl::flat_hash_map<Key, std::uint64_t>& ids, const Key& key,
                              Write write) {
    const auto [known, is_new] = ids.try_emplace(key, ids.size() + 1);
    const std::uint64_t id = known->second;
    if (is_new) write(id);
    return id;
  }

  std::uint64_t string(std::string_view text) {
    return intern(strings_, std::string(text),
                  [&](std::uint64_t) { out_.add_string(kString, as_utf8(text)); }) -
           1;
  }

  // Images get address ranges of their own, far enough apart for any offset in a file.
  static std::uint64_t start_of(std::uint64_t mapping) { return mapping << kMappingBits; }

  std::uint64_t mapping(const CodeImage& image) {
    return intern(mappings_, &image, [&](std::uint64_t id) {
      // The four flags say that it has functions, files, lines and inlined frames already.
      out_.add_message(kMapping,
                       numbers({id, start_of(id), start_of(id + 1), 0, string(image.row.path),
                                string(image.row.identity.build_id), 1, 1, 1, 1}));
    });
  }

  std::uint64_t function(const Frame& frame) {
    const Function& function = *frame.function;
    return intern(functions_, {&function, frame.position.file}, [&](std::uint64_t id) {
      out_.add_message(kFunction,
                       numbers({id, string(frame_label(function)), string(function.mangled),
                                string(frame.position.file), function.declared.line}));
    });
  }

  std::uint64_t location(const Site& site) {
    return intern(locations_, &site, [&](std::uint64_t id) {
      const std::uint64_t image = mapping(*site.image);
      std::string bytes = numbers({id, image, start_of(image) + raw(site.offset) % start_of(1)});
      constexpr protozero::pbf_tag_type kLine = 4;
      for (const Frame& frame : site.frames)
        pbf_writer(bytes).add_message(kLine, numbers({function(frame), frame.position.line}));
      out_.add_message(kLocation, bytes);
    });
  }

  void sample(const Entry& entry) {
    std::vector<std::uint64_t> stack{location(*entry.site)};
    for (const Caller* caller = entry.callers; caller != nullptr; caller = caller->parent) {
      if (caller->site != nullptr) stack.push_back(location(*caller->site));
    }
    std::vector<std::uint64_t> values;
    for (std::size_t column = 0; column < profile_.columns.size(); ++column) {
      const Cost cost = column == entry.column ? entry.cost : Cost{};
      if (!profile_.columns[column].row.is_of_heap()) values.push_back(cost.samples);
      values.push_back(cost.weight);
    }

    enum SampleField : protozero::pbf_tag_type { kLocations = 1, kValues, kLabel };
    std::string bytes;
    pbf_writer message(bytes);
    message.add_packed_uint64(kLocations, stack.begin(), stack.end());
    message.add_packed_uint64(kValues, values.begin(), values.end());
    const Task& task = *entry.task;
    message.add_message(kLabel, numbers({string("process"), string(task.process_name)}));
    message.add_message(kLabel, numbers({string("thread"), string(task.thread_name)}));
    message.add_message(kLabel, numbers({string("pid"), string(std::to_string(raw(task.pid)))}));
    message.add_message(kLabel, numbers({string("tid"), string(std::to_string(raw(task.tid)))}));
    if (entry.state != ThreadState::kRunning)
      message.add_message(kLabel, numbers({string("cause"), string(state_name(entry.state))}));
    out_.add_message(kSample, bytes);
  }

  static constexpr int kMappingBits = 40;

  const Profile& profile_;
  std::string bytes_;
  pbf_writer out_{bytes_};
  absl::flat_hash_map<std::string, std::uint64_t> strings_;
  absl::flat_hash_map<const CodeImage*, std::uint64_t> mappings_;
  absl::flat_hash_map<std::pair<const Function*, std::string_view>, std::uint64_t> functions_;
  absl::flat_hash_map<const Site*, std::uint64_t> locations_;
};

}  // namespace

std::string pprof_profile(const Profile& profile) { return PprofWriter(profile).write(); }

}  // namespace opsample
