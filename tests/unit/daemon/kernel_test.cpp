#include "daemon/images/kernel_symbols.h"
#include "daemon/sources/live/file_finder.h"
#include "daemon/sources/live/kernel_layout.h"
#include "daemon/sources/live/proc_files.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kSymbols =
    "0000000000000000 A fixed_percpu_data\n"
    "0000000000001000 T _stext\n"
    "0000000000001000 t __do_sys_getpid\n"
    "0000000000001000 T sys_getpid\n"
    "0000000000001100 T default_idle\n"
    "0000000000001200 t select_idle_sibling\n"
    "0000000000001300 T _etext\n"
    "0000000000002000 D jiffies\n"
    "0000000000005100 t wp512_final\t[wp512]\n"
    "0000000000005000 t wp512_update\t[wp512]\n"
    "0000000000009000 t other\t[other]\n";

std::string name_at(const KernelSymbols& symbols, std::uint64_t address) {
  const auto function = symbols.find(RuntimeAddress{address});
  return function ? fmt::format("{}:{}", function->module, function->name) : "";
}

TEST(KernelSymbols, FunctionEndsAtTheNextSymbolOrTheEndOfItsText) {
  const TestFolder folder;
  const auto symbols = KernelSymbols::load(folder.write("kallsyms", kSymbols));
  EXPECT_EQ(name_at(symbols, 0x10ff), ":sys_getpid");
  EXPECT_EQ(name_at(symbols, 0x5050), "wp512:wp512_update");
  EXPECT_EQ(name_at(symbols, 0x5fff), "wp512:wp512_final");
  for (const std::uint64_t outside : {0xfff, 0x1300, 0x2001, 0x6000})
    EXPECT_EQ(name_at(symbols, outside), "");
  EXPECT_EQ(symbols.idle_code(),
            (std::vector<Range<RuntimeAddress>>{{RuntimeAddress{0x1100}, RuntimeAddress{0x1200}}}));
  EXPECT_EQ(KernelSymbols::peek("_stext", folder / "kallsyms"), RuntimeAddress{0x1000});
}

TEST(KernelSymbols, HiddenAddressesNameNothing) {
  const TestFolder folder;
  const std::string path =
      folder.write("kallsyms", "0000000000000000 T _stext\n0000000000000000 T f\n");
  EXPECT_EQ(name_at(KernelSymbols::load(path), 0), "");
  EXPECT_FALSE(KernelSymbols::peek("_stext", path));
}

TEST(KernelLayout, ModulesComeAndGoAndNeverOverlap) {
  std::vector<std::string> notices;
  KernelLayout layout("none", notices);
  auto changes = layout.module_changes("a 16384 0 - Live 0x1000\nb 4096 1 a, Live 0x3000 (O)\n");
  ASSERT_EQ(changes.size(), 2U);
  EXPECT_EQ(changes[0].mapping.range.end, RuntimeAddress{0x3000});
  changes = layout.module_changes("a 16384 2 - Live 0x1000\nc 4096 0 - Live 0x3000\n");
  ASSERT_EQ(changes.size(), 2U);
  EXPECT_EQ(changes[0].mapping.image, nullptr);
  EXPECT_EQ(changes[1].mapping.image->row.path, "c");
}

TEST(ProcMaps, PathsKeepTheirSpacesAndNewlines) {
  const auto lines = parse_maps(
      "1000-2000 r-xp 00003000 fe:01 42     /a b\\012c (deleted)\n3000-4000 rw-p 00000000 00:00 0 "
      "\n");
  ASSERT_EQ(lines.size(), 2U);
  EXPECT_EQ(lines[0].file.path, "/a b\nc (deleted)");
  EXPECT_EQ(std::tie(lines[0].offset, lines[0].file.inode), std::tuple(FileOffset{0x3000}, 42U));
  EXPECT_TRUE(lines[0].is_code && !lines[1].is_code && lines[1].file.path.empty());
}

TEST(FileTimes, TellARewriteFromADeletion) {
  const WallTime mapped = wall_now() - 1h;
  const auto unchanged = [&](Nanoseconds modified, Nanoseconds changed, nlink_t links,
                             FoundThrough through) {
    struct stat status {};
    status.st_mtim.tv_sec = std::chrono::system_clock::to_time_t(mapped + modified);
    status.st_ctim.tv_sec = std::chrono::system_clock::to_time_t(mapped + changed);
    status.st_nlink = links;
    return is_unchanged_since(status, mapped, through);
  };
  EXPECT_TRUE(unchanged(-5s, -5s, 1, FoundThrough::kPathAlone));
  EXPECT_FALSE(unchanged(5s, 5s, 1, FoundThrough::kLiveProcess));        // rewritten
  EXPECT_FALSE(unchanged(-5s, 5s, 1, FoundThrough::kLiveProcess));       // perhaps by `cp -p`
  EXPECT_TRUE(unchanged(-5s, 5s, 1, FoundThrough::kRunningExecutable));  // renamed
  EXPECT_TRUE(unchanged(-5s, 5s, 0, FoundThrough::kPathAlone));          // deleted
  EXPECT_TRUE(unchanged(100h, -5s, 1, FoundThrough::kPathAlone));  // built where the clock is ahead
}

}  // namespace
}  // namespace opsample
