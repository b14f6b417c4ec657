#include "daemon/sources/perf/perf_decoder.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include <bit>

#include "daemon/sources/image_names.h"
#include "libsample/base/byte_reader.h"
#include "libsample/base/text.h"
#include "libsample/events/perf_abi.h"

namespace opsample {
namespace {

constexpr std::size_t kWord = sizeof(std::uint64_t);

MonotonicTime to_time(std::uint64_t stamp) {
  // Kept well inside the range, so that adding to a time from a corrupt file can't overflow.
  return MonotonicTime(Nanoseconds(stamp & ((std::uint64_t{1} << 61) - 1)));
}

std::size_t words_for(std::uint64_t bits) { return static_cast<std::size_t>(std::popcount(bits)); }

CpuMode mode_of(const perf_event_header& header) {
  switch (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) {
    case PERF_RECORD_MISC_KERNEL: return CpuMode::kKernel;
    case PERF_RECORD_MISC_USER:
    case PERF_RECORD_MISC_CPUMODE_UNKNOWN: return CpuMode::kUser;
    default: return CpuMode::kGuest;
  }
}

// Returns the counts if they are a group's, and say whose each is.
std::string_view read_counts(ByteReader& reader, std::uint64_t format) {
  const std::string_view start = reader.rest();
  const std::uint64_t members = (format & PERF_FORMAT_GROUP) != 0 ? reader.u64() : 1;
  reader.array(
      words_for(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)), kWord);
  reader.array(members, kWord * (1 + words_for(format & (PERF_FORMAT_ID | perf_abi::kFormatLost))));
  const bool is_of_group = words_for(format & (PERF_FORMAT_GROUP | PERF_FORMAT_ID)) == 2;
  return start.substr(0, is_of_group ? start.size() - reader.rest().size() : 0);
}

void skip_branches(ByteReader& reader, std::uint64_t branch_type) {
  const std::uint64_t branches = reader.u64();
  if ((branch_type & perf_abi::kBranchHardwareIndex) != 0) reader.skip(kWord);
  reader.array(branches, sizeof(perf_branch_entry) +
                             ((branch_type & perf_abi::kBranchCounters) != 0 ? kWord : 0));
}

void read_registers(ByteReader& reader, std::uint64_t mask, CapturedStack* stack) {
  const std::uint64_t abi = reader.u64();
  const std::string_view values =
      reader.array(abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : words_for(mask), kWord);
  if (stack == nullptr) return;
  stack->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
  stack->register_mask = mask;
  stack->registers = values;
}

// Each sample has room for the whole copy, and then says how much of it was filled.
void read_stack_copy(ByteReader& reader, CapturedStack& stack) {
  const std::string_view room = reader.bytes(reader.u64());
  if (!room.empty()) stack.memory = room.substr(0, reader.u64());
  stack.copy_is_full = stack.memory.size() == room.size();
}

bool holds_build_id(const perf_event_header& header, ByteReader reader, BuildIdFlag meaning) {
  if ((header.misc & perf_abi::kMiscMmapBuildId) == 0) return false;
  if (meaning != BuildIdFlag::kChecked) return meaning == BuildIdFlag::kTrusted;
  // The size of an MD5 or SHA-1 ID, in place of a major number that no disk has.
  const std::size_t size = reader.read<std::uint8_t>();
  return size == 16 || size == 20;
}

std::optional<Mapped> decode_mapping(const perf_event_header& header, ByteReader reader,
                                     BuildIdFlag build_id_flag) {
  Mapped mapped{.pid = reader.read<Pid>(), .tid = reader.read<Tid>(), .mapping = {}};
  mapped.in_kernel = mode_of(header) == CpuMode::kKernel;
  const auto start = reader.read<RuntimeAddress>();
  mapped.mapping.range = {start, start + reader.u64()};
  mapped.mapping.offset = reader.read<FileOffset>();
  mapped.file = std::make_unique<MappedFile>();
  bool is_code = (header.misc & PERF_RECORD_MISC_MMAP_DATA) == 0;
  if (header.type == PERF_RECORD_MMAP2) {
    if (holds_build_id(header, reader, build_id_flag)) {
      const std::size_t size = reader.read<std::uint8_t>();
      reader.skip(3);
      mapped.file->build_id = hex_string(reader.bytes(20).substr(0, size));
    } else {
      const std::uint32_t major = reader.u32();
      mapped.file->device = makedev(major, reader.u32());
      mapped.file->inode = reader.u64();
      mapped.file->generation = reader.u64();
    }
    is_code = (reader.u32() & PROT_EXEC) != 0 || mapped.in_kernel;
    reader.u32();
  }
  mapped.file->path = reader.c_string();
  if (!is_code || mode_of(header) == CpuMode::kGuest) return std::nullopt;
  return mapped;
}

Mapped decode_kernel_symbol(ByteReader reader) {
  const auto start = reader.read<RuntimeAddress>();
  Mapped mapped{.in_kernel = true, .mapping = {.range = {start, start + reader.u32()}}};
  const bool is_bpf = reader.read<std::uint16_t>() == PERF_RECORD_KSYMBOL_TYPE_BPF;
  if ((reader.read<std::uint16_t>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) == 0) {
    mapped.mapping.image =
        make_kernel_function(is_bpf, std::string(reader.c_string()), mapped.mapping.range.size());
  }
  return mapped;
}

Forked decode_task(ByteReader reader) {
  Forked task;
  task.pid = reader.read<Pid>();
  task.parent = reader.read<Pid>();
  task.tid = reader.read<Tid>();
  task.parent_thread = reader.read<Tid>();
  return task;
}

}  // namespace

std::optional<std::uint64_t> read_call_chain(ByteReader& reader, std::size_t longest,
                                             CapturedStack& stack) {
  std::optional<std::uint64_t> cookie;
  std::vector<RuntimeAddress>* part = nullptr;
  for (ByteReader chain(reader.array(reader.u64(), kWord)); !chain.empty();) {
    const std::uint64_t entry = chain.u64();
    if (entry >= PERF_CONTEXT_MAX) {
      part = entry == PERF_CONTEXT_KERNEL ? &stack.kernel
             : entry == PERF_CONTEXT_USER ? &stack.user
                                          : nullptr;
      if (entry == perf_abi::kContextUserDeferred && !chain.empty()) cookie = chain.u64();
    } else if (part != nullptr) {
      part->push_back(RuntimeAddress{entry});
    }
  }
  stack.chain_is_full =
      stack.kernel.size() + stack.user.size() >= (longest == 0 ? PERF_MAX_STACK_DEPTH : longest);
  return cookie;
}

std::optional<Record> PerfDecoder::decode(std::string_view bytes, SampleExtras* extras) const {
  ByteReader whole(bytes);
  const auto header = whole.read<perf_event_header>();
  std::string_view body = whole.rest();
  if (header.type == PERF_RECORD_SAMPLE) {
    SampleExtras unwanted;
    return decode_sample(header, body, extras != nullptr ? *extras : unwanted);
  }

  const auto [pid, tid, time, cpu, id] = take_trailer(body);
  ByteReader reader(body);
  switch (header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2: {
      auto mapped = decode_mapping(header, reader, build_id_flag_);
      if (!mapped) return std::nullopt;
      return Record{time, std::move(*mapped)};
    }
    case PERF_RECORD_KSYMBOL: return Record{time, decode_kernel_symbol(reader)};
    case PERF_RECORD_COMM:
      return Record{time,
                    Renamed{reader.read<Pid>(), reader.read<Tid>(), std::string(reader.c_string()),
                            (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0}};
    case PERF_RECORD_FORK: {
      Forked forked = decode_task(reader);
      // perf makes up such a fork for each process that was already running.
      forked.inherits_mappings = (header.misc & PERF_RECORD_MISC_FORK_EXEC) == 0;
      return Record{time, forked};
    }
    case PERF_RECORD_EXIT: {
      const Forked task = decode_task(reader);
      return Record{time, Exited{task.pid, task.tid}};
    }
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      return Record{time, Switched{pid, tid, cpu, (header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0,
                                   (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0}};
    case perf_abi::kRecordCgroup:
      return Record{time, CgroupNamed{reader.read<CgroupId>(), std::string(reader.c_string())}};
    case PERF_RECORD_LOST:
      reader.skip(kWord);
      return Record{time, Lost{event_, cpu, LossCause::kRingFull, reader.u64()}};
    case PERF_RECORD_LOST_SAMPLES:
      return Record{time, Lost{event_, cpu, LossCause::kHardware, reader.u64()}};
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
      return Record{time,
                    Throttled{event_, cpu, header.type == PERF_RECORD_THROTTLE, pid == Pid{0}}};
    default: return std::nullopt;
  }
}

Record PerfDecoder::decode_sample(const perf_event_header& header, std::string_view body,
                                  SampleExtras& extras) const {
  ByteReader reader(body);
  const auto skip_words = [&](std::uint64_t fields) {
    if (has(fields)) reader.array(words_for(attr_.sample_type & fields), kWord);
  };
  Record record{{}, Sample{.pid = Pid{-1}, .tid = Tid{-1}, .cpu = cpu_, .event = event_}};
  auto& sample = std::get<Sample>(record.body);
  sample.mode = mode_of(header);
  sample.period = attr_.freq != 0 ? 1 : attr_.sample_period;

  skip_words(PERF_SAMPLE_IDENTIFIER);
  if (has(PERF_SAMPLE_IP)) sample.address = reader.read<RuntimeAddress>();
  if (has(PERF_SAMPLE_TID)) {
    sample.pid = reader.read<Pid>();
    sample.tid = reader.read<Tid>();
  }
  if (has(PERF_SAMPLE_TIME)) {
    const std::uint64_t stamp = reader.u64();
    extras.has_no_time = stamp >> 32 == 0xffffffff;  // so that perf sorts it after all the others
    if (!extras.has_no_time) record.time = to_time(stamp);
  }
  skip_words(PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID);
  if (has(PERF_SAMPLE_CPU)) sample.cpu = ByteReader(reader.bytes(kWord)).read<Cpu>();
  if (has(PERF_SAMPLE_PERIOD)) sample.period = reader.u64();
  if (has(PERF_SAMPLE_READ)) extras.group_counts = read_counts(reader, attr_.read_format);
  if (has(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) {
    sample.stack = std::make_unique<CapturedStack>();
    sample.stack->asked_for_user = has(PERF_SAMPLE_STACK_USER) || attr_.exclude_callchain_user == 0;
    sample.stack->has_skid = is_precise() || (header.misc & PERF_RECORD_MISC_EXACT_IP) != 0;
  }
  if (has(PERF_SAMPLE_CALLCHAIN))
    extras.deferred_cookie = read_call_chain(reader, attr_.sample_max_stack, *sample.stack);
  if (has(PERF_SAMPLE_RAW)) {
    ByteReader fields = reader.part(reader.u32());
    extras.raw_data = fields.rest();
    fields.skip(woken_at_.value_or(0));
    if (woken_at_) return {record.time, Woken{fields.read<Tid>()}};
  }
  if (has(PERF_SAMPLE_BRANCH_STACK)) skip_branches(reader, attr_.branch_sample_type);
  if (has(PERF_SAMPLE_REGS_USER))
    read_registers(reader, attr_.sample_regs_user, sample.stack.get());
  if (has(PERF_SAMPLE_STACK_USER)) read_stack_copy(reader, *sample.stack);
  if (has(perf_abi::kSampleCgroup)) {
    skip_words(PERF_SAMPLE_WEIGHT | perf_abi::kSampleWeightStruct | PERF_SAMPLE_DATA_SRC |
               PERF_SAMPLE_TRANSACTION);
    if (has(PERF_SAMPLE_REGS_INTR)) read_registers(reader, attr_.sample_regs_intr, nullptr);
    skip_words(PERF_SAMPLE_PHYS_ADDR);
    sample.cgroup = reader.read<CgroupId>();
  }
  return record;
}

PerfDecoder::Trailer PerfDecoder::take_trailer(std::string_view& body) const {
  Trailer trailer{.cpu = cpu_};
  if (attr_.sample_id_all == 0) return trailer;
  const std::size_t size =
      kWord * words_for(attr_.sample_type &
                        (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                         PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
  ByteReader reader(body);
  body = reader.bytes(body.size() - size);
  if (has(PERF_SAMPLE_TID)) {
    trailer.pid = reader.read<Pid>();
    trailer.tid = reader.read<Tid>();
  }
  if (has(PERF_SAMPLE_TIME)) trailer.time = to_time(reader.u64());
  if (has(PERF_SAMPLE_ID)) trailer.id = reader.u64();
  if (has(PERF_SAMPLE_STREAM_ID)) reader.skip(kWord);
  if (has(PERF_SAMPLE_CPU)) trailer.cpu = ByteReader(reader.bytes(kWord)).read<Cpu>();
  if (has(PERF_SAMPLE_IDENTIFIER)) trailer.id = reader.u64();
  return trailer;
}

std::optional<std::uint64_t> PerfDecoder::event_id(std::string_view bytes) const {
  ByteReader reader(bytes);
  if (reader.read<perf_event_header>().type != PERF_RECORD_SAMPLE) {
    std::string_view body = reader.rest();
    return take_trailer(body).id;
  }
  if (has(PERF_SAMPLE_IDENTIFIER)) return reader.u64();
  if (!has(PERF_SAMPLE_ID)) return std::nullopt;
  reader.array(words_for(attr_.sample_type &
                         (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)),
               kWord);
  return reader.u64();
}

}  // namespace opsample
