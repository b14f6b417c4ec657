#include <sys/stat.h>

#include "libsample/base/byte_reader.h"
#include "libsample/base/child.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

TEST(Text, ListsKeepEscapedCommas) {
  const Strings items{"f(int, int)", "g"};
  EXPECT_EQ(split_list("f(int\\, int), g,,"), items);
  EXPECT_EQ(split_list(join_list(items)), items);
}

TEST(Text, ControlCharactersBecomeEscapesAndOtherTextStays) {
  EXPECT_EQ(printable("a\x1b[0m\n\xc2\x9b"), "a\\x1b[0m\\x0a\\xc2\\x9b");
  EXPECT_EQ(printable("größe<€>"), "größe<€>");
}

TEST(Text, ShellWordsAreQuotedOnlyWhenNeeded) {
  EXPECT_EQ(shell_word("/a/b-c"), "/a/b-c");
  EXPECT_EQ(shell_word("it's $x"), "'it'\\''s $x'");
}

TEST(Units, AreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_size("64k", ""), 65536U);
  EXPECT_EQ(parse_size(" 1.5 MiB", ""), 3U << 19);
  EXPECT_EQ(parse_duration("1.5", ""), 1500ms);
  EXPECT_EQ(parse_duration("2M", ""), 2min);
  EXPECT_EQ(parse_percent("0.5%", ""), 0.5);
  EXPECT_EQ(format_cpu_list(parse_cpu_list("7, 2-3,0,4\n", "")), "0,2-4,7");
}

TEST(Units, NonsenseIsRefusedByName) {
  for (const char* text : {"", "-1", "nan", "inf", "1e99", "1,5", "ten"}) {
    EXPECT_TRUE(fails_with("--x takes", [&] { parse_duration(text, "--x"); })) << text;
    EXPECT_TRUE(fails_with("--x takes", [&] { parse_percent(text, "--x"); })) << text;
  }
  EXPECT_TRUE(fails_with("0,2-3", [] { parse_cpu_list("3-1", "--cpu"); }));
}

TEST(ByteReader, ReadsBothByteOrdersAndLeb128) {
  EXPECT_EQ(ByteReader("\x01\x02", std::endian::big).number(2), 0x0102U);
  EXPECT_EQ(ByteReader("\x01\x02", std::endian::little).number(2), 0x0201U);
  EXPECT_EQ(ByteReader("\xe5\x8e\x26").uleb128(), 624485U);
  EXPECT_EQ(ByteReader("\xc0\xbb\x78").sleb128(), -123456);
}

TEST(ByteReader, NeverReadsPastTheEnd) {
  EXPECT_THROW(ByteReader("abc").u32(), Error);
  EXPECT_THROW(ByteReader("12345678").array(std::uint64_t{1} << 61, 8), Error);
}

TEST(Files, OnlyRegularOnesAreOpened) {
  const TestFolder folder;
  ASSERT_EQ(::mkfifo((folder / "fifo").c_str(), 0600), 0);
  for (const std::string& path : {folder / "fifo", folder / "", std::string("/dev/zero")}) {
    EXPECT_FALSE(open_regular(path));
    EXPECT_EQ(open_failure(), "Not a regular file");
  }
}

TEST(Files, LinesAreCutAtTheLimitAcrossBuffers) {
  const TestFolder folder;
  Strings lines;
  const std::string rest =
      for_each_line(open_regular(folder.write("f", "a\n" + std::string(200'000, 'x') + "\n\nend")),
                    3, [&](std::string_view line) { lines.emplace_back(line); });
  EXPECT_EQ(lines, (Strings{"a", "xxx", ""}));
  EXPECT_EQ(rest, "end");
  EXPECT_FALSE(read_all(open_regular(folder / "f"), 1000));
}

TEST(Child, ReportsItsStatusOrWhyItCouldNotStart) {
  Child failing({"sh", "-c", "exit 3"});
  ASSERT_EQ(failing.start(), 0);
  EXPECT_EQ(failing.wait().status, 3);
  EXPECT_EQ(Child({"/nowhere"}).start(), ENOENT);
}

}  // namespace
}  // namespace opsample
