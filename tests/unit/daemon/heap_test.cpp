#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>
#include <random>

#include "daemon/heap/live_heap.h"
#include "daemon/persist/commit_queue.h"
#include "daemon/sources/heap/heap_source.h"
#include "libsample/base/clock.h"
#include "libsample/profile/load_profile.h"
#include "libsample/profile/session_source.h"
#include "libsample/store/session_reader.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

using BytesByPlace = std::map<std::uint64_t, std::uint64_t>;

// A heap that is kept in the plainest way, beside the real one.
class ModelHeap {
 public:
  void allocate(RuntimeAddress block, std::uint64_t place, std::uint64_t bytes) {
    blocks_[block] = {place, bytes};
    if (sum_of(live()) > sum_of(peak)) peak = live();
  }
  void free(RuntimeAddress block) { blocks_.erase(block); }
  BytesByPlace live() const {
    BytesByPlace sums;
    for (const auto& [address, block] : blocks_) sums[block.first] += block.second;
    return sums;
  }

  BytesByPlace peak;

 private:
  static std::uint64_t sum_of(const BytesByPlace& places) {
    std::uint64_t sum = 0;
    for (const auto& [place, bytes] : places) sum += bytes;
    return sum;
  }

  std::map<RuntimeAddress, std::pair<std::uint64_t, std::uint64_t>> blocks_;
};

// One lasting process and a stream of brief ones, through the real counter and store.
class AllocatingMachine {
 public:
  explicit AllocatingMachine(StoreLimits limits)
      : store_(directory_, false, std::nullopt, limits) {}

  void run_for_a_second() {
    running_.push_back({make_stand_in(Pid{++last_pid_}, "program"),
                        {counter_.id_of(EventIndex{2}), counter_.id_of(EventIndex{3})},
                        {.began = now_}});
    running_.back().thread.process->application = program_.image;
    for (Running& process : running_) {
      for (int step = 0; step < 60; ++step) allocate_or_free(process);
      counter_.add(process.heap.take_changes());
      process.span.process = process.thread.process->stored.id;
      if (running_.size() == 4 && &process == &running_[1]) process.span.ended = now_ + 1s;
      counter_.add(process.span);
    }
    counter_.close_slice(now_, now_ + 1s, true);
    now_ += 1s;
    if (running_.size() == 4) {
      ended_.push_back(running_[1].model);
      running_.erase(running_.begin() + 1);
    }
    store_.commit(counter_.take_batch(), counter_);
    store_.wait();
  }

  // Of all processes, or of the lasting one.
  BytesByPlace expected(std::string_view event, bool of_all) const {
    std::vector<ModelHeap> heaps = of_all ? ended_ : std::vector<ModelHeap>{};
    for (const Running& process : running_) {
      if (of_all || &process == &running_.front()) heaps.push_back(process.model);
    }
    BytesByPlace sums;
    for (const ModelHeap& heap : heaps) {
      for (const auto& [place, bytes] : event == kHeapLive ? heap.live() : heap.peak)
        sums[place] += bytes;
    }
    return sums;
  }

  BytesByPlace stored(std::string_view event, bool of_all) const {
    Selection selection;
    selection.events = {std::string(event)};
    if (!of_all) selection.pids = {Pid{1}};
    const Profile profile = load_profile({std::make_shared<SessionSource>(file())}, selection, {});
    BytesByPlace sums;
    for (const Entry& entry : profile.entries) {
      EXPECT_EQ(entry.callers->ending, StackEnding::kWhole);
      sums[raw(entry.site->offset)] += entry.cost.weight;
    }
    return sums;
  }

  std::string file() const { return folder_ / "s/current.db"; }

 private:
  struct Running {
    Thread thread;
    LiveHeap heap;
    HeapSpanRow span;
    ModelHeap model{};
  };

  void allocate_or_free(Running& process) {
    const RuntimeAddress block{random_() % 40};
    if (random_() % 2 == 0) {
      process.heap.free(block);
      return process.model.free(block);
    }
    const std::uint64_t place = random_() % 10;
    const std::uint64_t bytes = 1 + random_() % 1000;
    const CallChain chain{{{&program_, FileOffset{random_() % 30}}}};
    const CountKey key =
        counter_.key_of({}, process.thread, kUnknownCpu, {&program_, FileOffset{place}}, &chain);
    counter_.add(key, {1, bytes});
    process.heap.allocate(block, key, {bytes, 1}, counter_.open_slice());
    process.model.allocate(block, place, bytes);
  }

  TestFolder folder_;
  SessionDirectory directory_ = SessionDirectory::prepare(folder_ / "s");
  CommitQueue store_;
  SampleCounter counter_{{.run = {}, .events = heap_events(1)}, {}};
  Mapping program_{.range = {}, .image = make_image(ImageKind::kElf, "/a")};
  std::deque<Running> running_;
  std::vector<ModelHeap> ended_;
  std::mt19937 random_{7};
  int last_pid_ = 0;
  WallTime now_ = wall_now() - 1h;
};

TEST(Heap, LiveBytesAndPeaksStayExactWhileTheSessionIsAged) {
  constexpr std::uint64_t kSmallLimit = 2 << 20;
  AllocatingMachine machine({kSmallLimit});
  for (int second = 1; second <= 300; ++second) {
    machine.run_for_a_second();
    ASSERT_LE(session_size(machine.file()), kSmallLimit / 2) << second;
    if (second % 30 != 0) continue;
    for (const char* event : {"heap-live", "heap-peak"}) {
      ASSERT_EQ(machine.stored(event, true), machine.expected(event, true)) << event << second;
      ASSERT_EQ(machine.stored(event, false), machine.expected(event, false)) << event << second;
    }
  }
  EXPECT_GE(SessionReader(machine.file()).rows<SliceRow>().front().detail,
            SliceDetail::kWithoutExitedThreads);
}

TEST(Heap, RunningProcessKeepsItsLiveBytesWhenOldSlicesAreDropped) {
  AllocatingMachine machine({.keep = 1ms});
  for (int second = 0; second < 40; ++second) machine.run_for_a_second();
  EXPECT_EQ(SessionReader(machine.file()).rows<SliceRow>().front().detail, SliceDetail::kDropped);
  for (const char* event : {"heap-live", "heap-peak"})
    EXPECT_EQ(machine.stored(event, false), machine.expected(event, false));
}

TEST(Heap, EstimatesAverageToTheTruthWhateverTheSize) {
  constexpr int kRoundings = 1000;
  for (const std::uint64_t bytes : {0, 1, 700, 4096, 9000, 1'000'000}) {
    const double chance = 1 - std::exp(-static_cast<double>(bytes + 1) / 4096);
    double weight = 0;
    double blocks = 0;
    for (int i = 0; i < kRoundings; ++i) {
      const HeapEstimate estimate = estimate_from(bytes, 4096, (i + 0.5) / kRoundings);
      weight += chance * static_cast<double>(estimate.bytes) / kRoundings;
      blocks += chance * static_cast<double>(estimate.blocks) / kRoundings;
    }
    EXPECT_NEAR(weight, static_cast<double>(bytes), 0.002);
    EXPECT_NEAR(blocks, 1, 0.002);
  }
}

// A process that passes whatever file it likes.
class HeapSender : public testing::Test, public RecordSink {
 protected:
  void add(Record record) override { records.push_back(std::move(record)); }

  static Fd ring_file(int seals, std::size_t size = sizeof(heap::Ring)) {
    Fd file(::memfd_create("ring", MFD_ALLOW_SEALING));
    write_all(file.get(), {reinterpret_cast<const char*>(&heap::kVersion), 8}, "a ring");
    EXPECT_EQ(::ftruncate(file.get(), static_cast<off_t>(size)), 0);
    EXPECT_EQ(::fcntl(file.get(), F_ADD_SEALS, seals), 0);
    return file;
  }

  void pass(const Fd& file) {
    const Fd connection(::socket(AF_UNIX, SOCK_SEQPACKET, 0));
    sockaddr_un name{};
    socklen_t length = sizeof name;
    ::getsockname(source.fd(), reinterpret_cast<sockaddr*>(&name), &length);
    ASSERT_EQ(::connect(connection.get(), reinterpret_cast<sockaddr*>(&name), length), 0);
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    iovec content{control.data(), 1};
    const msghdr message{nullptr, 0, &content, 1, control.data(), control.size(), 0};
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    const int number = file.get();
    std::memcpy(CMSG_DATA(rights), &number, sizeof number);
    ASSERT_EQ(::sendmsg(connection.get(), &message, 0), 1);
    source.read(monotonic_now(), *this);
  }

  Openers openers;
  HeapSource source{fmt::format("opsample-test-{}", ::getpid()), 4096, openers};
  std::vector<Record> records;
};

TEST_F(HeapSender, FileThatCouldShrinkOrIsNoRingIsRefused) {
  pass(ring_file(F_SEAL_GROW));
  pass(ring_file(F_SEAL_SHRINK, 4096));
  pass(ring_file(F_SEAL_SHRINK | F_SEAL_WRITE));
  pass(open_at(AT_FDCWD, "/dev/zero", O_RDWR));
  EXPECT_TRUE(records.empty());
  EXPECT_EQ(source.processes(), 0U);
}

TEST_F(HeapSender, KernelNamesItAndAGarbledRingLeavesNothingLive) {
  const Fd file = ring_file(F_SEAL_SHRINK);
  pass(file);
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(std::get<HeapBegan>(records[0].body).pid, Pid{::getpid()});

  const MemoryMapping memory = MemoryMapping::shared(file.get(), sizeof(heap::Ring));
  auto& ring = *reinterpret_cast<heap::Ring*>(memory.bytes().data());
  const heap::FreeMessage from_the_future{{heap::Prefix::Kind::kFree, 24}, INT64_MAX, 16};
  std::memcpy(ring.bytes.data(), &from_the_future, sizeof from_the_future);
  ring.head = 64;
  source.read(monotonic_now(), *this);
  ASSERT_EQ(records.size(), 4U);
  EXPECT_LE(records[1].time, monotonic_now());
  EXPECT_TRUE(std::get<HeapLost>(records[2].body).has_lost_frees);
  EXPECT_TRUE(std::holds_alternative<HeapEnded>(records[3].body));
  EXPECT_EQ(ring.is_closed, 1U);
}

}  // namespace
}  // namespace opsample
