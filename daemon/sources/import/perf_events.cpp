#include "daemon/sources/import/perf_events.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "libsample/base/byte_reader.h"
#include "libsample/events/generic_events.h"
#include "libsample/events/perf_abi.h"

namespace opsample {
namespace {

constexpr std::size_t kMostStreams = 4096;

// Which PMU an attribute is for. A generic event names one only on a hybrid machine.
std::uint64_t pmu_of(const perf_event_attr& attr) {
  const bool is_generic = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
  return is_generic ? attr.config >> perf_abi::kPmuTypeShift : attr.type;
}

// "cycles" for "cpu_atom/cycles/P" and "armv8_cortex_a53/cpu_cycles:u/"; "cpu/event=8/" for
// "cpu_core/event=8/". Any other name stays as it is.
std::string name_on_every_core(const std::string& name) {
  constexpr auto kCorePmus =
      std::to_array<std::string_view>({"cpu_", "armv7_", "armv8_", "armv9_", "apple_"});
  const std::size_t open = name.find('/');
  if (open == std::string::npos ||
      std::ranges::none_of(kCorePmus, [&](auto start) { return name.starts_with(start); })) {
    return name;
  }
  const std::string terms = name.substr(open + 1, name.find_first_of(":/", open + 1) - open - 1);
  const GenericEvent* generic = find_generic_event(terms);
  return generic != nullptr ? generic->name : fmt::format("cpu/{}/", terms);
}

// From perf 6.16 a wait is wrapped in the raw data of a sample that its BPF program wrote.
void unwrap_wait(std::string_view raw_data, Sample& sample) {
  ByteReader reader(raw_data);
  sample.pid = reader.read<Pid>();
  sample.tid = reader.read<Tid>();
  sample.period = reader.u64();
  sample.mode = CpuMode::kUser;
  sample.stack = std::make_unique<CapturedStack>();
  read_call_chain(reader, 0, *sample.stack);
  sample.address = sample.stack->user.empty() ? RuntimeAddress{} : sample.stack->user.front();
  sample.cgroup = reader.read<CgroupId>();
}

}  // namespace

void PerfEvents::add(const PerfFile::Attribute& attribute) {
  if (streams_.size() == kMostStreams) throw Error("it has more than {} events", kMostStreams);
  const perf_event_attr& attr = attribute.attr;
  for (const std::uint64_t id : attribute.ids) stream_of_id_[id] = streams_.size();
  Stream& stream = streams_.emplace_back(Stream{PerfDecoder(attr, {}, kUnknownCpu), std::nullopt});
  if (attr.type != PERF_TYPE_SOFTWARE || attr.config != PERF_COUNT_SW_DUMMY) {
    const Event event{event_name(attr.type, attr.config), {{attr.type, attr.config}}};
    stream.row = {.name = event.name,
                  .unit = event.unit(),
                  .period = attr.freq != 0 ? 0 : attr.sample_period,
                  .frequency = attr.freq != 0 ? attr.sample_freq : 0,
                  .kernel = attr.exclude_kernel == 0,
                  .user = attr.exclude_user == 0};
    has_event_ = true;
  }
  // A member of a group that its leader samples has no rate of its own.
  if (stream.row && attr.sample_period == 0 && streams_.size() > 1) {
    if (const auto& before = streams_[streams_.size() - 2].row)
      stream.row->frequency = before->frequency;
  }
  // perf asks for them on one event, and files the mappings that it makes up under the first.
  asked_for_build_ids_ |= perf_abi::flags_of(attr).build_id != 0;
  const auto belief = asked_for_build_ids_ ? BuildIdFlag::kTrusted : BuildIdFlag::kChecked;
  stream.decoder.set_build_id_flag(belief);
  streams_.front().decoder.set_build_id_flag(belief);
}

// An event that has a name here keeps it, so that sessions compare whatever recorded them.
void PerfEvents::name(std::size_t attribute, std::string_view name) {
  if (attribute >= streams_.size() || name.empty()) return;
  Stream& stream = streams_[attribute];
  if (!stream.row) return;
  EventRow& row = *stream.row;
  if (event_description(row.name) == row.name) row.name = name;
  const perf_event_attr& attr = stream.decoder.attr();
  stream.times_waits = attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
                       name.starts_with("offcpu-time");
  if (stream.times_waits) row = {.name = "offcpu-time", .unit = Unit::kNanoseconds};
}

std::vector<EventRow> PerfEvents::finish() {
  struct Joined {
    std::size_t index;
    std::set<std::uint64_t> pmus;
  };
  std::vector<EventRow> rows;
  std::map<std::tuple<std::string, bool, bool>, std::vector<Joined>> alike;
  for (Stream& stream : streams_) {
    if (!stream.row) continue;
    const EventRow& own = *stream.row;
    const std::string common_name = name_on_every_core(own.name);
    const std::uint64_t pmu = pmu_of(stream.decoder.attr());
    auto& candidates = alike[{common_name, own.kernel, own.user}];
    auto joined = std::ranges::find_if(
        candidates, [&](const Joined& other) { return !other.pmus.contains(pmu); });
    if (joined == candidates.end()) {
      joined = candidates.insert(joined, {rows.size(), {}});
      rows.push_back(own);
    } else {
      EventRow& row = rows[joined->index];
      row.name = common_name;
      if (row.period != own.period) row.period = 0;
    }
    joined->pmus.insert(pmu);
    stream.decoder.set_event(static_cast<EventIndex>(joined->index));
  }

  std::set<std::string> names;
  for (EventRow& row : rows) {
    if (row.kernel != row.user && names.contains(row.name)) row.name += row.user ? ":u" : ":k";
    while (!names.insert(row.name).second) row.name += "'";
  }
  return rows;
}

std::optional<PerfEvents::Decoded> PerfEvents::decode(std::string_view bytes) const {
  const std::uint32_t type = ByteReader(bytes).read<perf_event_header>().type;
  if (type >= kFirstOwnRecord) return std::nullopt;
  if (!has_event_) throw Error("a record comes before any event is described");
  // perf puts the id in the same place for all events. Records that it made up have id 0.
  const Stream* stream = &streams_.front();
  if (streams_.size() > 1) {
    const auto known = stream_of_id_.find(stream->decoder.event_id(bytes).value_or(0));
    if (known != stream_of_id_.end()) {
      stream = &streams_[known->second];
    } else if (type == PERF_RECORD_SAMPLE) {
      throw Error("a sample belongs to none of the events");
    }
  }
  if (type == PERF_RECORD_SAMPLE && !stream->row) return std::nullopt;
  SampleExtras extras;
  auto record = stream->decoder.decode(bytes, &extras);
  if (!record) return std::nullopt;
  auto* sample = std::get_if<Sample>(&record->body);
  const bool is_wrapped_wait = sample != nullptr && stream->times_waits && !extras.raw_data.empty();
  if (is_wrapped_wait) unwrap_wait(extras.raw_data, *sample);
  return Decoded{std::move(*record), extras, &stream->decoder.attr(), is_wrapped_wait};
}

std::optional<EventIndex> PerfEvents::event_of(std::uint64_t id) const {
  const auto known = stream_of_id_.find(id);
  if (known == stream_of_id_.end() || !streams_[known->second].row) return std::nullopt;
  return streams_[known->second].decoder.event();
}

bool PerfEvents::has_stacks() const {
  return std::ranges::any_of(streams_, [](const Stream& stream) {
    return stream.row && (stream.decoder.attr().sample_type &
                          (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) != 0;
  });
}

bool PerfEvents::has_precise_event() const {
  return std::ranges::any_of(streams_, [](const Stream& stream) {
    return stream.row && (stream.decoder.is_precise() || stream.row->name.starts_with("ibs_"));
  });
}

}  // namespace opsample
