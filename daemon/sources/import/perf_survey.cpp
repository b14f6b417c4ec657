#include "daemon/sources/import/perf_survey.h"

#include <algorithm>

#include "daemon/sources/image_names.h"
#include "libsample/base/byte_reader.h"
#include "libsample/base/text.h"
#include "libsample/events/generic_events.h"
#include "libsample/events/perf_abi.h"

namespace opsample {
namespace {

enum Feature : unsigned {
  kBuildIds = 2,
  kHost = 3,
  kKernelRelease = 4,
  kMachine = 6,
  kCpuCount = 7,
  kCpuModel = 8,
  kEventNames = 12,
  kClock = 29,
};

std::string_view read_string(ByteReader& reader) { return reader.part(reader.u32()).c_string(); }

}  // namespace

PerfSurvey::PerfSurvey(const PerfFile& file, const std::string& name)
    : written_(FileStamp::of(file.file().status()).modified) {
  description_.run.target = "imported from " + name;
  description_.run.cpu_model = "unknown";
  for (const PerfFile::Attribute& attribute : file.attributes()) events_.add(attribute);
  for (const PerfFile::Feature& feature : file.features())
    add_feature(feature.number, feature.bytes);
  const auto damage = file.for_each_record([this](std::string_view bytes) { survey(bytes); });
  // Waits go on where there are no samples, so all the records tell how long they were recorded.
  if (!timeless_.empty()) {
    first_sample_ = std::min(first_record_, last_record_);
    last_sample_ = last_record_;
  }
  if (first_sample_ > last_sample_) {
    if (damage)
      throw Error("{} breaks off before its first sample, {}; record again", name, *damage);
    throw Error("{} has no samples; give a file of `perf record`, and record for longer", name);
  }
  // Without `perf record -k`, all that ties its clock to the wall's is when the file was written.
  wall_offset_ =
      clock_offset_.value_or(written_.time_since_epoch() - last_sample_.time_since_epoch());
  description_.events = events_.finish();
}

void PerfSurvey::add_feature(unsigned number, std::string_view bytes) {
  ByteReader reader(bytes);
  RunRow& run = description_.run;
  try {
    switch (number) {
      case kHost: run.host = read_string(reader); break;
      case kKernelRelease: run.kernel = read_string(reader); break;
      case kMachine: run.machine = read_string(reader); break;
      case kCpuModel: run.cpu_model = read_string(reader); break;
      case kCpuCount: run.cpus = reader.u32(); break;
      case kBuildIds:
        while (!reader.empty()) {
          add_build_id(reader.bytes(ByteReader(reader).read<perf_event_header>().size));
        }
        break;
      case kEventNames: {
        const std::uint32_t count = reader.u32();
        const std::uint32_t attribute_size = reader.u32();
        for (std::uint32_t stream = 0; stream < count; ++stream) {
          reader.skip(attribute_size);
          const std::uint32_t ids = reader.u32();
          events_.name(stream, read_string(reader));
          reader.array(ids, sizeof(std::uint64_t));
        }
        break;
      }
      case kClock: {
        reader.skip(2 * sizeof(std::uint32_t));
        const std::uint64_t wall = reader.u64();
        clock_offset_ =
            Nanoseconds(static_cast<std::int64_t>(wall - reader.u64()) % (std::int64_t{1} << 62));
        break;
      }
      default: break;
    }
  } catch (const Error&) {
    // The samples stand without it; an image that lacks its build ID says so.
  }
}

void PerfSurvey::add_build_id(std::string_view record) {
  constexpr std::uint16_t kStatesSize = 1 << 15;
  constexpr std::size_t kLongestId = 20;
  ByteReader reader(record);
  const auto header = reader.read<perf_event_header>();
  reader.skip(sizeof(Pid));
  const std::string_view id = reader.bytes(kLongestId);
  const std::size_t size = reader.part(4).read<std::uint8_t>();
  build_ids_[std::string(reader.c_string())] =
      hex_string(id.substr(0, (header.misc & kStatesSize) != 0 ? size : kLongestId));
}

void PerfSurvey::add_deferred_stack(ByteReader reader) {
  const std::uint64_t cookie = reader.u64();
  std::vector<RuntimeAddress> stack;
  for (ByteReader chain(reader.array(reader.u64(), sizeof(RuntimeAddress))); !chain.empty();)
    stack.push_back(chain.read<RuntimeAddress>());
  deferred_stacks_[cookie] = &*distinct_stacks_.insert(std::move(stack)).first;
}

const std::vector<RuntimeAddress>* PerfSurvey::deferred_stack(std::uint64_t cookie) const {
  const auto found = deferred_stacks_.find(cookie);
  return found == deferred_stacks_.end() ? nullptr : found->second;
}

void PerfSurvey::survey(std::string_view bytes) {
  ByteReader reader(bytes);
  switch (reader.read<perf_event_header>().type) {
    case kAttributeRecord: {
      PerfFile::Attribute attribute{fit_attribute(reader.bytes(fit_attribute(reader.rest()).size)),
                                    {}};
      while (!reader.empty()) attribute.ids.push_back(reader.u64());
      return events_.add(attribute);
    }
    case perf_abi::kRecordCallchainDeferred: return add_deferred_stack(reader);
    case kBuildIdRecord: return add_build_id(bytes);
    case kFeatureRecord: {
      const auto number = static_cast<unsigned>(reader.u64());
      return add_feature(number, reader.rest());
    }
    default: break;
  }
  const auto decoded = events_.decode(bytes);
  if (!decoded) return;
  const Record& record = decoded->record;
  if (record.time != MonotonicTime{}) first_record_ = std::min(first_record_, record.time);
  last_record_ = std::max(last_record_, record.time);
  if (const auto* sample = std::get_if<Sample>(&record.body)) {
    if (decoded->extras.has_no_time) {
      timeless_[sample->tid].emplace_back(bytes);
    } else {
      first_sample_ = std::min(first_sample_, record.time);
      last_sample_ = std::max(last_sample_, record.time);
    }
  }
  if (const auto* renamed = std::get_if<Renamed>(&record.body);
      renamed != nullptr && renamed->by_exec)
    execs_.emplace(renamed->pid, record.time);
  const auto* mapped = std::get_if<Mapped>(&record.body);
  if (mapped == nullptr || !mapped->file) return;
  const MappedFile& file = *mapped->file;
  has_generated_code_ |= !mapped->in_kernel && is_anonymous(file.path);
  if (mapped->in_kernel && file.path.starts_with("[kernel.kallsyms]")) {
    kernel_ = {file.path, RuntimeAddress{raw(mapped->mapping.offset)}};
    if (!file.build_id.empty()) build_ids_["[kernel.kallsyms]"] = file.build_id;
  } else if (file.inode != 0) {
    inodes_[file.path].emplace(file.device, file.inode, file.generation);
  }
}

std::optional<MonotonicTime> PerfSurvey::next_exec(Pid pid, MonotonicTime after) const {
  const auto next = execs_.upper_bound({pid, after});
  return next != execs_.end() && next->first == pid ? std::optional(next->second) : std::nullopt;
}

std::string PerfSurvey::build_id(const std::string& path) const {
  const auto found = build_ids_.find(path);
  return found == build_ids_.end() ? "" : found->second;
}

bool PerfSurvey::is_shared_path(const std::string& path) const {
  const auto found = inodes_.find(path);
  if (found == inodes_.end()) return false;
  // Mappings that perf read from /proc have generation 0, which says nothing.
  return std::ranges::any_of(found->second, [last = *found->second.rbegin()](const auto& other) {
    return other != last && other != std::tuple(std::get<0>(last), std::get<1>(last), 0);
  });
}

}  // namespace opsample
