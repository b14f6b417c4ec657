#include <random>
#include <set>

#include "libsample/store/id_set.h"
#include "libsample/store/session_reader.h"
#include "libsample/store/session_writer.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

constexpr int kFrames = 100;

Batch definitions() {
  Batch batch;
  batch.runs = {{.id = RunId{1}}};
  batch.events = {{.id = EventId{1}, .run = RunId{1}, .name = "cpu-clock"}};
  batch.images = {{.id = ImageId{1}, .kind = ImageKind::kElf, .path = "/a'b\xff"}};
  batch.processes = {{.id = ProcessId{1}, .run = RunId{1}}};
  batch.threads = {{.id = ThreadId{1}, .process = ProcessId{1}}};
  for (std::int64_t i = 1; i <= kFrames; ++i) {
    batch.frames.push_back({FrameId{i}, ImageId{1}, static_cast<FileOffset>(-i)});
  }
  return batch;
}

Batch slice_of(std::int64_t slice, std::int64_t frames) {
  Batch batch;
  batch.slices = {{SliceId{slice}, RunId{1}}};
  for (std::int64_t i = 1; i <= frames; ++i) {
    batch.counts.push_back({SliceId{slice},
                            {.event = EventId{1}, .thread = ThreadId{1}, .frame = FrameId{i}},
                            {1, 1000}});
  }
  return batch;
}

class Store : public testing::Test {
 protected:
  void SetUp() override { writer.write(definitions()); }
  std::uint64_t stored(const char* name = "s/current.db") const {
    return summarize(SessionReader(folder / name)).samples;
  }

  TestFolder folder;
  SessionDirectory directory = SessionDirectory::prepare(folder / "s");
  SessionWriter writer{directory};
};

TEST_F(Store, RowsComeBackAsTheyWereWritten) {
  const SessionReader reader(folder / "s/current.db");
  EXPECT_EQ(reader.rows<ImageRow>().at(0).path, "/a'b\xff");
  EXPECT_EQ(reader.rows<FrameRow>().at(0).offset, FileOffset{~std::uint64_t{0}});
  EXPECT_EQ(reader.rows<ProcessRow>().at(0).application, ImageId{});
  EXPECT_EQ(writer.last_ids().frame, FrameId{kFrames});
}

TEST_F(Store, TotalsAreRightWhereverTheRollUpsFall) {
  std::mt19937 random(1);
  std::uint64_t written = 0;
  for (int slice = 1; slice <= 50; ++slice) {
    const Batch batch = slice_of(slice, static_cast<std::int64_t>(random() % kFrames));
    writer.write(batch);
    written += batch.counts.size();
    if (random() % 3 == 0) writer.roll_up();
    ASSERT_EQ(stored(), written);
  }
}

TEST_F(Store, BatchThatFailsLeavesNothing) {
  Batch batch = slice_of(1, 70);
  batch.counts.push_back(batch.counts.front());
  EXPECT_THROW(writer.write(batch), Error);
  EXPECT_EQ(stored(), 0U);
  writer.write(slice_of(1, 70));
  EXPECT_EQ(stored(), 70U);
}

TEST_F(Store, ReaderKeepsItsViewThroughASaveAndAReset) {
  writer.write(slice_of(1, 5));
  const SessionReader reader(folder / "s/current.db");
  writer.move_to("kept", SessionWriter::IfTaken::kRefuse);
  EXPECT_EQ(summarize(reader).samples, 5U);
  EXPECT_EQ(stored(), 0U);
  EXPECT_EQ(stored("s/kept.db"), 5U);
}

TEST_F(Store, OnlyOneHolderHasTheLock) {
  EXPECT_FALSE(directory.is_locked());
  Fd lock = directory.try_lock();
  EXPECT_TRUE(directory.is_locked());
  EXPECT_FALSE(directory.try_lock());
  lock = Fd();
  EXPECT_FALSE(directory.is_locked());
}

TEST_F(Store, RenamingTheFolderRedirectsNothing) {
  writer.write(slice_of(1, 5));
  std::filesystem::rename(folder / "s", folder / "moved");
  std::filesystem::create_directory(folder / "s");
  writer.move_to("kept", SessionWriter::IfTaken::kRefuse);
  EXPECT_EQ(stored("moved/kept.db"), 5U);
  EXPECT_TRUE(std::filesystem::is_empty(folder / "s"));
}

TEST(IdSet, AgreesWithAPlainSetOnEitherSideOfZero) {
  std::mt19937 random(3);
  std::uniform_int_distribution<std::int64_t> any(-700, 1500);
  IdSet<StackId> ids;
  std::set<std::int64_t, std::greater<>> plain;
  for (int step = 0; step < 20'000; ++step) {
    const std::int64_t id = any(random);
    ASSERT_EQ(ids.contains(StackId{id}), plain.contains(id));
    if (step % 4 == 0) {
      ids.erase(StackId{id});
      plain.erase(id);
    } else {
      ids.insert(StackId{id});
      plain.insert(id);
    }
  }
  std::vector<std::int64_t> listed;
  for (const auto& [first, last] : ids.runs_downwards()) {
    for (std::int64_t id = raw(last); id >= raw(first); --id) listed.push_back(id);
  }
  EXPECT_EQ(listed, std::vector(plain.begin(), plain.end()));
  for (const std::int64_t id : plain) ids.erase(StackId{id});
  EXPECT_TRUE(ids.empty());
}

}  // namespace
}  // namespace opsample
