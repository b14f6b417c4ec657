#include "daemon/names/jit_map.h"

#include <unistd.h>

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

  ScratchFolder folder;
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

TEST_F(JitMap, HugeMapIsRefusedAtOnce) {
  ASSERT_EQ(::truncate(folder.write("map", "").c_str(), (off_t{1} << 30) + 1), 0);
  std::vector<SymbolRow> symbols;
  EXPECT_EQ(filter.read(open_regular(folder / "map"), true, ImageId{1}, symbols),
            "is larger than 1 GiB, and was not read");
}

}  // namespace
}  // namespace opsample
