#include "daemon/names/jit_map.h"

#include <unistd.h>

#include <fstream>

#include "daemon/sources/live/proc_files.h"
#include "libsample/base/text.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using Strings = std::vector<std::string>;

class JitMap : public testing::Test {
 protected:
  Strings names(std::string_view text, bool is_final) {
    std::vector<SymbolRow> symbols;
    EXPECT_EQ(filter.read(open_regular(folder.write("map", text)), is_final, ImageId{1}, symbols),
              "");
    Strings result;
    for (const SymbolRow& symbol : symbols) result.push_back(symbol.name);
    return result;
  }

  TestFolder folder;
  JitMapFilter filter;
};

TEST_F(JitMap, OnlyLinesThatTellSomethingNewAreKept) {
  filter.add_address(FileOffset{0x105});
  const char* text = "100 10 a\n200 10 b\n100 20 a\n104 2 c\n105 1 d\n";
  EXPECT_EQ(names(text, true), (Strings{"a", "c"}));
  filter.add_address(FileOffset{0x20f});
  EXPECT_EQ(names(text, true), Strings{"b"});
}

TEST_F(JitMap, LineThatIsStillBeingWrittenWaits) {
  filter.add_address(FileOffset{0x100});
  EXPECT_EQ(names("100 10 ho", false), Strings{});
  EXPECT_EQ(names("100 10 hot", true), Strings{"hot"});
}

TEST_F(JitMap, RewrittenMapIsReadFromItsStart) {
  filter.add_address(FileOffset{0x100});
  EXPECT_EQ(names("200 10 cold\n", false), Strings{});
  EXPECT_EQ(names("100 10 hot\n200 10 cold\n", false), Strings{"hot"});
}

TEST_F(JitMap, GrowingMapIsNotReadAgain) {
  const auto bytes_read = [] {
    return parse_integer<std::uint64_t>(
        field_of(read_kernel_file("/proc/thread-self/io"), "rchar"));
  };
  if (!bytes_read()) GTEST_SKIP() << "this kernel doesn't count what a thread reads";
  std::string text;
  for (int i = 0; i < 100'000; ++i) text += fmt::format("{:x} 10 function{}\n", 16 * i, i);
  EXPECT_EQ(names(text, false), Strings{});

  std::ofstream(folder / "map", std::ios::app) << "f00000 10 newest\n";
  filter.add_address(FileOffset{0xf00001});
  filter.add_address(FileOffset{std::uint64_t{16} * 54'321});
  const std::uint64_t before = bytes_read().value_or(0);
  std::vector<SymbolRow> symbols;
  filter.read(open_regular(folder / "map"), false, ImageId{1}, symbols);
  EXPECT_LT(bytes_read().value_or(0) - before, text.size() / 20);
  ASSERT_EQ(symbols.size(), 2U);
  EXPECT_EQ(symbols[0].name, "function54321");
  EXPECT_EQ(symbols[1].name, "newest");
}

TEST_F(JitMap, HugeMapIsRefusedAtOnce) {
  ASSERT_EQ(::truncate(folder.write("map", "").c_str(), (off_t{1} << 30) + 1), 0);
  std::vector<SymbolRow> symbols;
  EXPECT_EQ(filter.read(open_regular(folder / "map"), true, ImageId{1}, symbols),
            "is larger than 1 GiB, and was not read");
}

}  // namespace
}  // namespace opsample
