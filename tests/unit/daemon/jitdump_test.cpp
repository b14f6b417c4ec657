#include "daemon/runtimes/jitdump.h"

#include "daemon/runtimes/compiled_code.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

// A process whose jitdump the test writes. Times are in milliseconds.
class JitScene {
 public:
  JitScene() {
    append(bytes_of(0x4a695444, 1, 40, 0, 0, 0, 0UL, 0UL));
    const auto dump = make_image(ImageKind::kUnknown, "jit-1.dump");
    dump->jitdump = std::make_shared<Fd>(open_at(AT_FDCWD, folder_ / "jit-1.dump", O_PATH));
    process_.jitdump = dump;
  }

  void append(const std::string& bytes) { folder_.write("jit-1.dump", contents_ += bytes); }
  static std::string record(std::uint32_t id, std::uint64_t time, const std::string& body) {
    return bytes_of(id, static_cast<std::uint32_t>(16 + body.size()), time * 1'000'000) + body;
  }
  static std::string load(std::uint64_t time, std::uint64_t address, const std::string& name) {
    return record(0, time, bytes_of(0UL, address, address, 16UL, 0UL) + name + std::string(17, 0));
  }
  static std::string move(std::uint64_t time, std::uint64_t from, std::uint64_t to) {
    return record(1, time, bytes_of(0UL, to, from, to, 16UL, 0UL));
  }

  void sample(int time, std::uint64_t address) {
    code_.set_time(MonotonicTime(std::chrono::milliseconds(time)));
    code_.catch_up(process_);
    read();
    const CodeLocation place = code_.locate(process_, {&anonymous_, FileOffset{address}});
    samples_.emplace_back(place.mapping->image, place.offset);
  }

  // What each sample is charged to in the end: "name+offset", or the image's path.
  std::vector<std::string> names() {
    read();
    std::vector<std::string> result;
    for (const auto& [image, offset] : samples_) {
      const auto code = image->describe ? image->describe() : std::nullopt;
      result.push_back(code ? fmt::format("{}+{}", code->row.name, raw(offset)) : image->row.path);
    }
    return result;
  }

  DescribedCode last_function() {
    return samples_.back().first->describe().value_or(DescribedCode{});
  }

 private:
  void read() {
    for (int pass = 0; pass < 2; ++pass) {  // the first may end a reading that had begun
      code_.read_all();
      openers_.wait_until([this] { return code_.is_up_to_date(); });
    }
    for (const CompiledCode::Correction& correction : code_.take_corrections()) {
      std::ranges::replace(samples_, std::pair(correction.from.image, correction.from_offset),
                           std::pair(correction.to.image, correction.to_offset));
    }
  }

  TestFolder folder_;
  std::string contents_;
  Openers openers_;
  CompiledCode code_{openers_};
  Process process_;
  Mapping anonymous_{{}, {}, make_image(ImageKind::kAnonymous, "anon")};
  std::vector<std::pair<ImagePtr, FileOffset>> samples_;
};

using JitNames = std::vector<std::string>;

TEST(Jitdump, AddressHasTheNameOfItsTime) {
  JitScene scene;
  scene.append(JitScene::load(10, 0x100, "a") + JitScene::load(20, 0x108, "b") +
               JitScene::move(30, 0x108, 0x200) + JitScene::move(400, 0x200, 0));
  for (const auto& [time, address] : std::initializer_list<std::pair<int, int>>{{5, 0x108},
                                                                                {15, 0x108},
                                                                                {25, 0x108},
                                                                                {25, 0x100},
                                                                                {35, 0x201},
                                                                                {35, 0x109},
                                                                                {405, 0x201}})
    scene.sample(time, address);
  EXPECT_EQ(scene.names(), (JitNames{"anon", "a+8", "b+0", "anon", "b+1", "anon", "anon"}));
}

TEST(Jitdump, RecordThatComesLateCorrectsTheSamplesAfterItsTime) {
  JitScene scene;
  scene.append(JitScene::load(10, 0x100, "a"));
  scene.sample(11, 0x101);
  scene.sample(12, 0x102);
  scene.sample(21, 0x102);
  scene.sample(22, 0x103);
  scene.sample(23, 0x204);
  scene.append(JitScene::load(20, 0x100, "b") + JitScene::load(20, 0x200, "c"));
  EXPECT_EQ(scene.names(), (JitNames{"a+1", "anon (replaced)", "anon (replaced)", "b+3", "c+4"}));
}

TEST(Jitdump, CodeThatRanJustBeforeTheJvmToldOfFreeingItMayHaveBeenOtherCode) {
  JitScene scene;
  scene.append(JitScene::load(10, 0x100, "Java:a") + JitScene::move(1000, 0x100, 0) +
               JitScene::load(1001, 0x100, "Java:b"));
  scene.sample(500, 0x101);
  scene.sample(990, 0x102);
  scene.sample(1010, 0x102);
  EXPECT_EQ(scene.names(), (JitNames{"a+1", "anon (replaced)", "b+2"}));
}

TEST(Jitdump, LinesThatRepeatALongFileWithoutEndAreDropped) {
  std::string entries = bytes_of(0x100UL, 1, 0) + "a" + '\0';
  entries += bytes_of(0x101UL, 1, 0) + std::string(4000, 'b') + '\0';
  for (int line = 0; line < 2000; ++line)
    entries += bytes_of(0x102UL + line % 2, line, 0) + "\xff" + '\0';
  JitScene scene;
  scene.append(JitScene::record(2, 10, bytes_of(0x100UL, 2002UL) + entries) +
               JitScene::load(10, 0x100, "f"));
  scene.sample(11, 0x100);
  EXPECT_EQ(scene.last_function().row.name, "f");
  EXPECT_TRUE(scene.last_function().lines.empty());
}

TEST(Jitdump, HalfWrittenRecordIsReadOnceItIsWhole) {
  JitScene scene;
  const std::string record = JitScene::load(10, 0x100, "a");
  scene.append(record.substr(0, 60));
  scene.sample(11, 0x101);
  EXPECT_EQ(scene.names(), JitNames{"anon"});
  scene.append(record.substr(60));
  EXPECT_EQ(scene.names(), JitNames{"a+1"});
}

TEST(Jitdump, NamesOfV8HaveFunctionFileAndLine) {
  for (const auto& [text, wanted] : std::initializer_list<std::pair<std::string, std::string>>{
           {"JS:*get total /my app/a.js:12:5", "get total|/my app/a.js|12"},
           {"LazyCompile:~f node:fs:7", "f|node:fs|7"},
           {"JS:^ file:///my%20app/a.mjs:1:1", "(anonymous)|/my app/a.mjs|1"},
           {"Builtin:ArrayPush", "Builtin:ArrayPush||0"}}) {
    JitScene scene;
    scene.append(JitScene::load(10, 0x100, text));
    scene.sample(11, 0x100);
    const CodeObjectRow row = scene.last_function().row;
    EXPECT_EQ(fmt::format("{}|{}|{}", row.name, row.file, row.first_line), wanted);
  }
}

// Its table gives each position two bytes, and has the file's name as V8 leaves it once freed.
std::string v8_code(std::uint64_t address, const std::string& name,
                    const std::vector<V8Position>& positions) {
  std::string table = bytes_of(address, positions.size());
  for (std::size_t i = 0; i < positions.size(); ++i)
    table += bytes_of(address + 0x40 + 2 * i, positions[i], 0x24a5f16bUL, 0UL) + "main.js" + '\0';
  return JitScene::record(2, 10, table) + JitScene::load(10, address, name);
}

TEST(Jitdump, LinesThatV8HasInlinedAreInTheirOwnFilesOrInNone) {
  JitScene scene;
  scene.append(
      v8_code(0x100, "JS:^outer /main.js:2:1", {{3, 5}, {4, 5}}) +
      v8_code(0x200, "JS:^inlined /lib.js:8:1", {{9, 2}, {9, 7}}) +
      v8_code(0x300, "JS:^chance /a.js:1:1", {{9, 2}, {4, 5}, {7, 7}}) +
      v8_code(0x400, "JS:^tie /b.js:1:1", {{7, 7}, {6, 6}}) +
      v8_code(0x500, "JS:*outer /main.js:2:1", {{2, 1}, {9, 2}, {3, 5}, {9, 7}, {4, 5}, {5, 5}}) +
      v8_code(0x600, "JS:*outer /main.js:2:1", {{3, 5}, {7, 7}}));
  const auto lines_at = [&](std::uint64_t address) {
    scene.sample(11, address);
    std::string lines;
    for (const CodeLineRow& row : scene.last_function().lines)
      lines += fmt::format("{}:{} ", row.file, row.line);
    return lines;
  };
  EXPECT_EQ(lines_at(0x500), ":2 /lib.js:9 :3 /lib.js:9 :4 :0 ");
  EXPECT_EQ(lines_at(0x600), ":3 :0 ");
  EXPECT_EQ(lines_at(0x100), "");
}

}  // namespace
}  // namespace opsample
