#include "daemon/pipeline.h"

#include <random>

#include "daemon/sources/image_names.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;
using Charges = std::map<std::string, std::uint64_t>;

template <class Row, class Id>
const Row& row_of(const std::vector<Row>& rows, Id id) {
  return *std::ranges::find(rows.rbegin(), rows.rend(), id, &Row::id);
}

// A pipeline that is fed records made in memory, one microsecond apart.
class Scene {
 public:
  explicit Scene(TrackingRules rules = {})
      : pipeline_({std::move(rules), "x86_64", 8}, {{.run = {}, .events = {{}}}, {}}, no_files_) {}

  template <class Body>
  void add(Body body) {
    pipeline_.add({now += 1us, std::move(body)});
  }
  void exec(int pid, const std::string& name) {
    add(Renamed{Pid{pid}, Tid{pid}, name, true});
    map(pid, 0x1000, 0x2000, "/" + name);
  }
  void map(int pid, std::uint64_t start, std::uint64_t end, const std::string& path) {
    add(Mapped{
        Pid{pid},
        Tid{pid},
        false,
        {{RuntimeAddress{start}, RuntimeAddress{end}},
         {},
         path.empty() ? make_anonymous_image(Pid{pid}) : make_image(ImageKind::kElf, path)}});
  }
  void fork(int parent, int pid, int tid) {
    add(Forked{Pid{pid}, Tid{tid}, Pid{parent}, Tid{parent}});
  }
  void sample(int pid, int tid, std::uint64_t address = 0x1010, CpuMode mode = CpuMode::kUser) {
    add(Sample{.pid = Pid{pid}, .tid = Tid{tid}, .mode = mode, .address = RuntimeAddress{address}});
  }

  void set_backlog(Backlog backlog) { pipeline_.counter().set_backlog(backlog); }

  void step_wall_clock(Nanoseconds offset) {
    pipeline_.advance(now);
    pipeline_.set_wall_offset(offset);
  }

  Batch finish() {
    pipeline_.advance(now);
    pipeline_.close_slice();
    return pipeline_.counter().take_batch();
  }

  // Samples by "thread image+offset".
  Charges charges() {
    const Batch batch = finish();
    Charges result;
    for (const CountRow& count : batch.counts) {
      const FrameRow& frame = row_of(batch.frames, count.key.frame);
      result[fmt::format("{} {}+{:x}", row_of(batch.threads, count.key.thread).name,
                         row_of(batch.images, frame.image).path, raw(frame.offset))] +=
          count.cost.samples;
    }
    return result;
  }

  MonotonicTime now{};

 private:
  Openers openers_;
  ImageFiles no_files_{openers_};
  Pipeline pipeline_;
};

TEST(Pipeline, MappingOnOneCpuPrecedesItsSampleOnAnother) {
  Scene scene;
  scene.now += 1ms;
  scene.sample(5, 5);
  scene.now -= 1ms;
  scene.exec(5, "a");
  scene.now += 1ms;
  EXPECT_EQ(scene.charges(), (Charges{{"a /a+10", 1}}));
}

TEST(Pipeline, ForkCopiesMappingsAndOnlyExecClearsThem) {
  Scene scene;
  scene.exec(5, "a");
  scene.map(5, 0x8000, 0x9000, "/lib");
  scene.fork(5, 6, 6);
  scene.add(Renamed{Pid{6}, Tid{6}, "renamed"});
  scene.sample(6, 6, 0x8001);
  scene.exec(6, "b");
  scene.sample(6, 6, 0x8001);
  scene.sample(5, 5, 0x8001);
  EXPECT_EQ(scene.charges(),
            (Charges{{"renamed /lib+1", 1}, {"b [unknown]+0", 1}, {"a /lib+1", 1}}));
}

TEST(Pipeline, ReusedPidIsAnotherProcess) {
  Scene scene;
  scene.exec(4, "parent");
  scene.exec(5, "old");
  scene.sample(5, 5);
  scene.add(Exited{Pid{5}, Tid{5}});
  scene.fork(4, 5, 5);
  scene.now += 10s;
  scene.sample(5, 5);
  EXPECT_EQ(scene.charges(), (Charges{{"old /old+10", 1}, {"parent /parent+10", 1}}));
}

TEST(Pipeline, ProcessLivesUntilItsLastThreadEndsAndALittleLonger) {
  Scene scene;
  scene.exec(5, "a");
  scene.fork(5, 5, 7);
  scene.add(Exited{Pid{5}, Tid{5}});
  scene.now += 10s;
  scene.sample(5, 7);
  scene.add(Exited{Pid{5}, Tid{7}});
  scene.sample(5, 7);
  scene.sample(5, -1);
  scene.now += 10s;
  scene.sample(5, 7);
  scene.sample(-1, -1);
  EXPECT_EQ(scene.charges(),
            (Charges{{"a /a+10", 3}, {" [unknown]+0", 1}, {"exited [unknown]+0", 1}}));
}

TEST(Pipeline, AnonymousCodeReplacesALibraryButIsACopyOfTheExecutable) {
  Scene scene;
  scene.exec(5, "a");
  scene.map(5, 0x8000, 0x9000, "/lib");
  scene.map(5, 0x1000, 0x2000, "");
  scene.map(5, 0x8000, 0x9000, "");
  scene.sample(5, 5);
  scene.sample(5, 5, 0x8001);
  EXPECT_EQ(scene.charges(), (Charges{{"a /a+10", 1}, {"a anon (tgid:5)+1", 1}}));
}

TEST(Pipeline, NoMappingIsTrustedAfterRecordsWereLost) {
  Scene scene;
  scene.exec(5, "a");
  scene.add(MappingsLost{});
  scene.sample(5, 5);
  auto details = std::make_unique<Found::Details>();
  details->application = make_image(ImageKind::kElf, "/b");
  details->threads = {{Tid{5}, "b"}};
  details->mappings = {
      {{RuntimeAddress{0x1000}, RuntimeAddress{0x2000}}, {}, details->application}};
  scene.add(ScanBegan{});
  scene.add(Found{Pid{5}, std::move(details)});
  scene.now += 10s;
  scene.sample(5, 5);
  EXPECT_EQ(scene.charges(), (Charges{{"a [unknown]+0", 1}, {"b /b+10", 1}}));
}

TEST(Pipeline, TreeHoldsTheCommandFromItsExecAndItsDescendants) {
  Scene scene({.tree_root = Pid{5}});
  scene.exec(4, "stranger");
  scene.sample(5, 5);
  scene.exec(5, "a");
  scene.fork(5, 6, 6);
  for (const int pid : {0, 4, 5, 6}) scene.sample(pid, pid);
  scene.fork(4, 6, 6);
  scene.sample(6, 6);
  EXPECT_EQ(scene.charges(), (Charges{{"a /a+10", 2}}));
}

TEST(Pipeline, PidZeroIsIdleOnlyInTheIdleLoop) {
  for (const bool in_namespace : {false, true}) {
    Scene scene({.idle_code = {{RuntimeAddress{0x100}, RuntimeAddress{0x200}}},
                 .in_pid_namespace = in_namespace});
    scene.sample(0, 0, 0x1ff, CpuMode::kKernel);
    scene.sample(0, 0, 0x200, CpuMode::kKernel);
    const std::string other = in_namespace ? "outside this pid namespace" : "swapper";
    EXPECT_EQ(scene.charges(), (Charges{{"idle vmlinux+0", 1}, {other + " vmlinux+0", 1}}));
  }
}

TEST(Pipeline, LossesAreKeptByCauseAndThrottlingAsTime) {
  Scene scene;
  scene.add(Lost{.samples = 3});
  scene.add(Lost{.samples = 4});
  scene.add(Lost{.cause = LossCause::kHardware, .samples = 1});
  scene.add(Throttled{.is_start = true});
  scene.now += 2ms - 1us;
  scene.add(Throttled{.is_start = false});
  const auto losses = scene.finish().losses;
  ASSERT_EQ(losses.size(), 3U);
  EXPECT_EQ(losses[0].samples, 7U);
  EXPECT_EQ(losses[1].samples, 1U);
  EXPECT_EQ(losses[2].duration, 2ms);
}

TEST(Pipeline, ThrottleOfAnIdleCpuIsNoLoss) {
  Scene scene;
  scene.add(Throttled{.is_start = true, .is_in_idle_task = true});
  scene.now += 300ms;
  scene.add(Throttled{.is_start = false});
  EXPECT_TRUE(scene.finish().losses.empty());
}

TEST(Pipeline, LateImageReplacesItsStandInAlsoInChildren) {
  Scene scene;
  const ImagePtr stand_in = make_image(ImageKind::kElf, "/waiting");
  scene.exec(5, "a");
  scene.add(Mapped{
      Pid{5}, Tid{5}, false, {{RuntimeAddress{0x8000}, RuntimeAddress{0x9000}}, {}, stand_in}});
  scene.fork(5, 6, 6);
  scene.sample(5, 5, 0x8001);
  scene.add(ImagesAnswered{{{stand_in, make_image(ImageKind::kElf, "/real")}}});
  scene.sample(5, 5, 0x8001);
  scene.sample(6, 6, 0x8001);
  EXPECT_EQ(scene.charges(), (Charges{{"a /waiting+1", 1}, {"a /real+1", 2}}));
}

TEST(Pipeline, CommandLineBelongsOnlyToTheProgramThatItWasReadFrom) {
  Scene scene;
  scene.exec(5, "first");
  const MonotonicTime first = scene.now;
  scene.sample(5, 5);
  scene.exec(5, "second");
  const MonotonicTime second = scene.now;
  scene.fork(5, 6, 6);
  scene.add(CommandRead{Pid{5}, first, "meant for the first"});
  scene.sample(5, 5);
  scene.add(CommandRead{Pid{5}, second, "second --fast"});
  scene.sample(6, 6);

  const Batch batch = scene.finish();
  std::vector<std::optional<std::string>> commands;
  for (const ThreadRow& thread : batch.threads)
    commands.push_back(row_of(batch.processes, thread.process).command);
  EXPECT_EQ(commands, (decltype(commands){std::nullopt, "second --fast", "second --fast"}));
  EXPECT_EQ(row_of(batch.processes, batch.threads.back().process).parent, Pid{5});
}

TEST(Pipeline, SlicesStartNarrowAndLieOnAGrid) {
  Scene scene;
  for (const auto time : {10ms, 250ms, 19'950ms, 20'500ms, 30'100ms}) {
    scene.now = MonotonicTime(time);
    scene.sample(5, 5);
  }
  scene.now += 2s;
  std::vector<std::pair<Nanoseconds, Nanoseconds>> edges;
  for (const SliceRow& slice : scene.finish().slices)
    edges.emplace_back(slice.started.time_since_epoch(), slice.ended.time_since_epoch());
  EXPECT_EQ(edges, (decltype(edges){
                       {0s, 100ms}, {200ms, 300ms}, {19'900ms, 20s}, {20s, 21s}, {30s, 31s}}));
}

TEST(Pipeline, SlicesAreLaterASecondWideAndSheddingLosesNoSample) {
  Scene scene;
  scene.now += 1min;
  scene.exec(5, "a");
  for (int i = 0; i < 25; ++i) {
    scene.sample(5, 5);
    scene.now += 100ms;
  }
  Batch batch = scene.finish();
  ASSERT_EQ(batch.slices.size(), 3U);
  EXPECT_EQ(batch.slices[1].ended - batch.slices[1].started, 1s);
  std::vector<std::uint64_t> samples;
  for (const CountRow& count : batch.counts) samples.push_back(count.cost.samples);
  EXPECT_EQ(samples, (std::vector<std::uint64_t>{10, 10, 5}));
}

TEST(Pipeline, BacklogWidensSlicesAndLosesNoSample) {
  Scene scene;
  scene.now += 1min;
  scene.set_backlog(Backlog::kWiderSlices);
  scene.exec(5, "a");
  for (int i = 0; i < 250; ++i) {
    scene.sample(5, 5);
    scene.now += 100ms;
  }
  std::vector<std::uint64_t> samples;
  for (const CountRow& count : scene.finish().counts) samples.push_back(count.cost.samples);
  EXPECT_EQ(samples, (std::vector<std::uint64_t>{100, 100, 50}));
}

TEST(Pipeline, LongBacklogShedsStacksAndSaysSo) {
  SampleCounter counter({.run = {}, .events = {{}}}, {});
  Thread thread{.tid = Tid{5}, .process = std::make_shared<Process>()};
  const Mapping mapping{{}, {}, make_image(ImageKind::kElf, "/a")};
  const CodeLocation place{&mapping, FileOffset{1}};
  const CallChain chain{.callers = {place}};
  counter.set_backlog(Backlog::kNoStacks);
  counter.add(Sample{}, thread, place, &chain);
  counter.close_slice({}, WallTime(1s), true);
  const Batch batch = counter.take_batch();
  ASSERT_EQ(batch.counts.size(), 1U);
  EXPECT_EQ(batch.counts[0].cost.samples, 1U);
  EXPECT_EQ(row_of(batch.stacks, batch.counts[0].key.stack).ending, StackEnding::kOverload);
}

TEST(Pipeline, StepInTheWallClockChangesNoSlicesLengthAndLosesNoSample) {
  Scene scene;
  scene.exec(5, "a");
  for (const Nanoseconds offset : {Nanoseconds(48h), Nanoseconds(24h), Nanoseconds(72h)}) {
    scene.step_wall_clock(offset);
    for (int i = 0; i < 10; ++i) {
      scene.sample(5, 5);
      scene.now += 100ms;
    }
  }
  const Batch batch = scene.finish();
  EXPECT_EQ(batch.counts.size(), 30U);
  for (const SliceRow& slice : batch.slices) EXPECT_EQ(slice.ended - slice.started, 100ms);
  // The run spans them all, so that a time range can reach each.
  const RunRow& run = batch.runs.front();
  EXPECT_EQ(run.started, std::ranges::min(batch.slices, {}, &SliceRow::started).started);
  EXPECT_GE(run.ended, std::ranges::max(batch.slices, {}, &SliceRow::ended).ended);
}

TEST(AddressSpace, AgreesWithAPageTable) {
  std::mt19937 random(1);
  AddressSpace space;
  std::array<std::pair<const Image*, std::uint64_t>, 64> pages{};
  for (int round = 0; round < 500; ++round) {
    const std::uint64_t start = random() % 64;
    const std::uint64_t end = start + random() % (65 - start);
    const std::uint64_t offset = random() % 1000;
    const auto image = round % 5 == 0 ? nullptr : make_image(ImageKind::kElf, "");
    space.map({{RuntimeAddress{start}, RuntimeAddress{end}}, FileOffset{offset}, image});
    for (std::uint64_t page = start; page < end; ++page)
      pages.at(page) = {image.get(), image ? offset + page - start : 0};
    for (std::uint64_t page = 0; page < 64; ++page) {
      std::pair<const Image*, std::uint64_t> found;
      if (const Mapping* mapping = space.find(RuntimeAddress{page})) {
        found = {mapping->image.get(), raw(mapping->offset_of(RuntimeAddress{page}))};
      }
      ASSERT_EQ(found, pages.at(page));
    }
  }
}

}  // namespace
}  // namespace opsample
