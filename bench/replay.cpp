// The samples of 256 busy CPUs at 997 Hz, in real time, through the real decoder, counter and
// store. They are first taken from a running process. Each CPU then runs a fork of it, whose
// samples are drawn from those at random.

#include <poll.h>

#include <cstring>
#include <deque>
#include <random>
#include <thread>

#include "daemon/recording.h"
#include "daemon/sources/live/describe_run.h"
#include "daemon/sources/live/live_source.h"
#include "libsample/base/clock.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/events/perf_abi.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToTakeSamples = 10s;
constexpr std::uint64_t kRateToTakeSamples = 10'000;
constexpr Nanoseconds kPeriod(1'003'009);
constexpr auto kDrainInterval = 100ms;
constexpr std::size_t kRingSize = 2 << 20;  // as the daemon gives each of so many CPUs
constexpr int kFirstPid = 5'000'000;        // above any real one

template <class Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// A sample as the BPF program sends it.
struct SentSample {
  struct Carrier {
    perf_event_header header;
    RuntimeAddress address;
    Pid pid;
    Tid tid;
    std::uint64_t time;
  };

  SentSample(const Sample& sample, bool has_cgroup) : is_copy(!sample.stack->registers.empty()) {
    const auto carry = [&](std::string message) {
      message.resize((message.size() + 4 + 7) / 8 * 8 - 4);
      const std::string rest = bytes_of(static_cast<std::uint32_t>(message.size())) + message +
                               (has_cgroup ? bytes_of(sample.cgroup) : "");
      const perf_event_header header{
          PERF_RECORD_SAMPLE,
          static_cast<std::uint16_t>(sample.mode == CpuMode::kUser ? PERF_RECORD_MISC_USER
                                                                   : PERF_RECORD_MISC_KERNEL),
          static_cast<std::uint16_t>(sizeof(Carrier) + rest.size())};
      carriers.push_back(bytes.size());
      bytes += bytes_of(Carrier{header, sample.address, {}, {}, 0}) + rest;
    };
    const CapturedStack& stack = *sample.stack;
    const KernelWalk walk = stack.walk.value_or(KernelWalk{});
    for (std::size_t done = 0; done < stack.memory.size(); done += bpf::kPageSize) {
      const std::string_view page = stack.memory.substr(done, bpf::kPageSize);
      carry(bytes_of(bpf::PageMessage{bpf::kPageMessage, 0, static_cast<__u16>(page.size()), 0,
                                      MessageDecoder::stack_pointer_in(stack.registers) + done})
                .append(page));
    }
    bpf::StackMessage header{};
    header.outcome = walk.ending ? bpf::kWalkedWhole : bpf::kNotWalked;
    header.flags = is_copy ? bpf::kIsCopied : 0;
    header.kernel_frames = static_cast<__u16>(stack.kernel.size());
    header.user_frames = static_cast<__u16>(walk.frames.size() / sizeof(RuntimeAddress));
    header.period = kPeriod.count();
    header.missed = raw(walk.missed);
    std::string message = bytes_of(header);
    for (const RuntimeAddress address : stack.kernel) message += bytes_of(address);
    carry(message.append(walk.frames).append(stack.registers));
  }

  void stamp(Pid pid, MonotonicTime time) {
    const auto put = [&](std::size_t offset, auto value) {
      std::memcpy(&bytes[offset], &value, sizeof value);
    };
    for (const std::size_t carrier : carriers) {
      put(carrier + offsetof(Carrier, pid), pid);
      put(carrier + offsetof(Carrier, tid), pid);
      put(carrier + offsetof(Carrier, time), time);
    }
    const std::size_t message = carriers.back() + sizeof(Carrier) + sizeof(std::uint32_t);
    put(message + offsetof(bpf::StackMessage, time), time);
    put(message + offsetof(bpf::StackMessage, process), __u64{static_cast<__u32>(pid)});
  }

  bool is_copy;
  std::string bytes;
  std::vector<std::size_t> carriers;
};

// Passes the live records on, so that the kernel is taught as usual, and keeps what the replay
// needs of them.
class Tee : public RecordSink {
 public:
  Tee(RecordSink& live, RecordSink& replay, bool has_cgroups)
      : live_(live), replay_(replay), has_cgroups_(has_cgroups) {}

  void add(Record record) override {
    if (const auto* sample = std::get_if<Sample>(&record.body)) {
      if (sample->stack && sample->stack->walk) samples.emplace_back(*sample, has_cgroups_);
    } else if (const auto* found = std::get_if<Found>(&record.body)) {
      replay_.add({{}, Found{found->pid, std::make_unique<Found::Details>(*found->details)}});
    } else if (const auto* mapped = std::get_if<Mapped>(&record.body)) {
      replay_.add({{}, Mapped{mapped->pid, mapped->tid, mapped->in_kernel, mapped->mapping}});
    }
    live_.add(std::move(record));
  }

  std::vector<SentSample> samples;

 private:
  RecordSink& live_;
  RecordSink& replay_;
  bool has_cgroups_;
};

// One CPU's ring, with the kernel's side of it.
class ReplayedCpu {
 public:
  ReplayedCpu(const perf_event_attr& attr, Cpu cpu, MonotonicTime first_sample)
      : pid{kFirstPid + raw(cpu)}, due(first_sample), decoder_(attr, {}, cpu) {}

  // False if the ring is full.
  bool write(SentSample& sample) {
    sample.stamp(pid, due);
    const std::string_view bytes = sample.bytes;
    if (ring_.used() + bytes.size() > kRingSize) return false;
    const std::size_t at = control().data_head % kRingSize;
    const std::size_t before_end = bytes.copy(&memory_[kDataOffset + at], kRingSize - at);
    bytes.copy(&memory_[kDataOffset], bytes.size(), before_end);
    control().data_head += bytes.size();
    return true;
  }

  void read(const MessageDecoder::Consume& consume) {
    ring_.read([&](std::string_view bytes) {
      SampleExtras extras;
      if (auto carrier = decoder_.decode(bytes, &extras))
        messages_.decode(std::move(std::get<Sample>(carrier->body)), extras.raw_data, consume);
    });
  }
  void release() { ring_.release(); }

  const Pid pid;
  MonotonicTime due;

 private:
  static constexpr std::size_t kDataOffset = 4096;

  perf_event_mmap_page& control() {
    return *reinterpret_cast<perf_event_mmap_page*>(memory_.data());
  }
  std::span<char> laid_out() {
    control().data_offset = kDataOffset;
    control().data_size = kRingSize;
    return memory_;
  }

  std::vector<char> memory_ = std::vector<char>(kDataOffset + kRingSize);
  Ring ring_{laid_out()};
  PerfDecoder decoder_;
  MessageDecoder messages_{std::nullopt};
};

Settings settings_for(Pid process, std::string_view max_size) {
  Settings settings;
  settings.set("max-size", max_size);
  settings.events = "cpu-clock";
  settings.frequency = kRateToTakeSamples;
  settings.pids = {process};
  settings.callgraph = kDeepestStack;
  settings.unwinding = Unwinding::kBpf;
  return settings;
}

class Replay {
 public:
  Replay(const std::string& folder, Pid process, int cpus, std::string_view max_size)
      : settings_(settings_for(process, max_size)),
        directory_(SessionDirectory::prepare(folder)),
        recording_(directory_, source_.files(),
                   setup({&control_, rules_, lines_, processes_}, cpus, kDefaultFrequency)) {
    take_samples(folder + "-taken");
    const MonotonicTime start = monotonic_now();
    pipeline_.begin_at(start);
    pipeline_.set_sampling(true);
    pipeline_.set_wall_offset(wall_now().time_since_epoch() - start.time_since_epoch());
    const perf_event_attr attr = bpf_output_attributes(source_.plan().options);
    for (int number = 0; number < cpus; ++number) {
      const Pid pid = cpus_.emplace_back(attr, Cpu{number}, start + number * kPeriod / cpus).pid;
      pipeline_.add({start, Forked{pid, main_thread_of(pid), process, main_thread_of(process)}});
    }
  }

  void run(Nanoseconds length) {
    // Setting the rings up took time.
    const MonotonicTime start = monotonic_now();
    const Nanoseconds delay = start - cpus_.front().due;
    // A new process's first stack is a copy, from which the kernel learns its mappings.
    SentSample& first = *std::ranges::find(samples_, true, &SentSample::is_copy);
    for (ReplayedCpu& cpu : cpus_) {
      cpu.due += delay;
      send(cpu, first);
    }
    for (MonotonicTime now = start; now < start + length;) {
      std::this_thread::sleep_until(now + kDrainInterval);
      now = monotonic_now();
      const Nanoseconds before = read_clock(CLOCK_THREAD_CPUTIME_ID);
      for (ReplayedCpu& cpu : cpus_) {
        while (cpu.due <= now) send(cpu, samples_[random_() % samples_.size()]);
      }
      feeding_time += read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
      drain(now);
    }
    pipeline_.close_slice();
    recording_.flush(true, nullptr);
    recording_.wait_for_store();
  }

  std::uint64_t due = 0;
  Nanoseconds feeding_time{};  // of the part that stands for the kernel

 private:
  Recording::Setup setup(const BpfMaps& maps, int cpus, std::uint64_t frequency) const {
    RunDescription description = describe_run(source_.plan(), {.target = "a replay"});
    description.run.cpus = cpus;
    description.events.front().frequency = frequency;
    return {std::move(description),
            {.machine = this_machine(), .stack_depth = kDeepestStack, .bpf = maps},
            std::nullopt,
            false,
            {settings_.max_size}};
  }

  void take_samples(const std::string& folder) {
    const SessionDirectory directory = SessionDirectory::prepare(folder);
    Recording live(directory, source_.files(),
                   setup(source_.plan().bpf->maps(), 1, kRateToTakeSamples));
    Tee tee(live.pipeline(), pipeline_, source_.plan().options.features.cgroups);
    source_.describe_system(tee);
    live.pipeline().begin_at(monotonic_now());
    source_.start_sampling();
    for (const MonotonicTime end = monotonic_now() + kTimeToTakeSamples; monotonic_now() < end;) {
      pollfd watched{source_.fd(), POLLIN, 0};
      ::poll(&watched, 1, 10);
      openers_.supervise();
      live.advance(source_.read_rings(tee, monotonic_now() - 2ms));
      live.pipeline().release_stacks();
      source_.release_rings(tee);
    }
    source_.stop_sampling();
    samples_ = std::move(tee.samples);
    if (samples_.empty()) throw Error("the process is not running");
  }

  void send(ReplayedCpu& cpu, SentSample& sample) {
    cpu.write(sample);
    cpu.due += kPeriod;
    ++due;
  }

  // As LiveSession::drain() does.
  void drain(MonotonicTime now) {
    openers_.supervise();
    for (ReplayedCpu& cpu : cpus_)
      cpu.read([&](Record&& record) { pipeline_.add(std::move(record)); });
    recording_.advance(now);
    pipeline_.release_stacks();
    std::ranges::for_each(cpus_, &ReplayedCpu::release);
    if (pipeline_.is_commit_due()) recording_.commit();
  }

  Settings settings_;
  Openers openers_;
  LiveSource source_{settings_, {}, openers_};
  bpf::Control control_{};
  std::vector<bpf::Rule> rules_{bpf::kRules};
  std::vector<bpf::Line> lines_{bpf::kLines};
  std::vector<bpf::ProcessMappings> processes_{bpf::kProcesses};
  SessionDirectory directory_;
  Recording recording_;
  Pipeline& pipeline_ = recording_.pipeline();
  std::vector<SentSample> samples_;
  std::deque<ReplayedCpu> cpus_;
  std::mt19937_64 random_{7};
};

int run(const Arguments& arguments) {
  const std::vector<std::string>& operands = arguments.operands();
  const auto number = [&](std::size_t index) {
    const auto parsed = operands.size() == 5 ? parse_integer<int>(operands[index]) : std::nullopt;
    if (parsed.value_or(0) <= 0) throw UsageError("give a new folder, three numbers and a size");
    return parsed.value_or(0);
  };
  const auto [process, cpus, seconds] = std::array{number(1), number(2), number(3)};
  Replay replay(operands[0], Pid{process}, cpus, operands[4]);
  const Nanoseconds all_before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  const Nanoseconds main_before = read_clock(CLOCK_THREAD_CPUTIME_ID);
  replay.run(std::chrono::seconds(seconds));
  const Nanoseconds main = read_clock(CLOCK_THREAD_CPUTIME_ID) - main_before;
  const Nanoseconds others = read_clock(CLOCK_PROCESS_CPUTIME_ID) - all_before - main;
  print(fmt::format("{} {} {}\n", replay.due, in_seconds(main - replay.feeding_time),
                    in_seconds(others)));
  return 0;
}

}  // namespace

}  // namespace opsample

int main(int argc, char** argv) {
  const opsample::Syntax syntax{
      .program = "replay",
      .usage = "FOLDER PID CPUS SECONDS MAX_SIZE",
      .summary =
          "Prints the samples that were due, and the CPU seconds of the main thread and of the "
          "others. What FOLDER's session lacks of those samples was lost.",
      .groups = {}};
  return opsample::run_program(argc, argv, syntax, opsample::run);
}
