#include <algorithm>

#include "daemon/images/private_cache.h"
#include "daemon/images/running_kernel.h"
#include "daemon/names/kernel_namer.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

constexpr PrivateCache::Shelf kOneSlot{"one", 1, 100};

TEST(PrivateCache, EntryThatIsDamagedCutShortOrAnotherKeysIsNotFound) {
  const TestFolder folder;
  const PrivateCache cache(folder / "cache");
  cache.store(kOneSlot, "key", "value");
  EXPECT_EQ(cache.find(kOneSlot, "key"), "value");
  for (const char* other : {"kez", "ey", ""}) EXPECT_FALSE(cache.find(kOneSlot, other));
  const std::string slot = "cache/opsample/recording/one-0";
  const std::string whole = read_kernel_file(folder / slot);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string damaged = whole;
    damaged[i] ^= 1;
    for (const std::string& bytes : {damaged, whole.substr(0, i)}) {
      folder.write(slot, bytes);
      EXPECT_FALSE(cache.find(kOneSlot, "key"));
    }
  }
}

TEST(PrivateCache, IsBoundedAndUsedOnlyWhileItIsPrivate) {
  const TestFolder folder;
  const PrivateCache cache(folder / "cache");
  const std::string own = folder / "cache/opsample/recording";
  for (int i = 0; i < 100; ++i) cache.store({"few", 4, 100}, std::to_string(i), "value");
  cache.store(kOneSlot, "large", std::string(101, 'x'));
  EXPECT_EQ(list_directory(own).size(), 4U);
  cache.store(kOneSlot, "key", "value");
  std::filesystem::permissions(own, std::filesystem::perms::all);
  EXPECT_FALSE(cache.find(kOneSlot, "key"));
  PrivateCache(folder / "no-home/.cache").store(kOneSlot, "key", "value");
  EXPECT_FALSE(open_directory(folder / "no-home"));
}

// A /proc and a /sys with a kernel and one module, and a cache.
class MadeUpKernel {
 public:
  static constexpr std::uint64_t kText = 0xffffffff9a400000;
  static constexpr std::uint64_t kModule = 0xffffffffc0705000;

  MadeUpKernel() {
    std::filesystem::create_directories(folder / "proc/sys/kernel/random");
    boot("first");
    load_module();
  }
  void boot(std::string_view id) const { folder.write("proc/sys/kernel/random/boot_id", id); }
  void load_module() {
    const std::string path = folder / "sys/module/wp512";
    // The earlier folder is kept, so that the new one gets another inode number, as in sysfs.
    if (loadings_++ > 0) std::filesystem::rename(path, path + std::to_string(loadings_));
    std::filesystem::create_directories(path);
    folder.write("proc/modules", fmt::format("wp512 4096 0 - Live {:#x}\n", kModule));
  }
  void name_functions(std::string_view name) const {
    folder.write("proc/kallsyms",
                 fmt::format("{:x} T _stext\n{:x} T {}\n{:x} T _etext\n{:x} t {}_m\t[wp512]\n",
                             kText, kText + 16, name, kText + 32, kModule + 16, name));
  }
  RunningKernel running() const {
    return RunningKernel(PrivateCache(folder / "cache"), folder / "");
  }

  // What a new recording calls a function of the kernel, and one of the module.
  std::string names(std::uint64_t module_base = kModule) const {
    KernelNamer namer(std::nullopt, running());
    namer.watch(ImageId{1}, {.row = {.kind = ImageKind::kKernel}, .base = RuntimeAddress{kText}});
    namer.watch(ImageId{2}, {.row = {.kind = ImageKind::kModule, .path = "wp512"},
                             .base = RuntimeAddress{module_base}});
    Batch batch;
    for (const ImageId image : {ImageId{1}, ImageId{2}})
      batch.frames.push_back({.image = image, .offset = FileOffset{20}});
    namer.name_frames(batch);
    std::ranges::sort(batch.symbols, {}, &SymbolRow::image);
    std::string text;
    for (const SymbolRow& symbol : batch.symbols) text += symbol.name + ";";
    return text;
  }

  TestFolder folder;

 private:
  int loadings_ = 0;
};

TEST(RunningKernel, IsReadOnceABootAndAModuleOnceALoading) {
  MadeUpKernel kernel;
  kernel.name_functions("a");
  EXPECT_EQ(kernel.names(), "a;a_m;");
  kernel.name_functions("b");
  EXPECT_EQ(kernel.names(), "a;a_m;");
  kernel.load_module();
  EXPECT_EQ(kernel.names(), "a;b_m;");
  kernel.name_functions("c");
  kernel.boot("second");
  EXPECT_EQ(kernel.names(), "c;c_m;");
  kernel.boot("");
  for (const std::string name : {"d", "e"}) {
    kernel.name_functions(name);
    EXPECT_EQ(kernel.names(), fmt::format("{0};{0}_m;", name));
  }
}

TEST(RunningKernel, ModuleThatHasMovedIsNeitherNamedNorCachedFromItsOldPlace) {
  const MadeUpKernel kernel;
  kernel.name_functions("a");
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(kernel.names(MadeUpKernel::kModule - 0x2000), "a;");
    EXPECT_EQ(kernel.names(), "a;a_m;");
  }
}

TEST(RunningKernel, CacheHoldsNoAddressAndGivesNothingWhileAddressesAreHidden) {
  const MadeUpKernel kernel;
  kernel.name_functions("a");
  kernel.names();
  const std::string cache = kernel.folder / "cache/opsample/recording/";
  EXPECT_EQ(list_directory(cache).size(), 2U);
  for (const std::string& name : list_directory(cache)) {
    for (const char* part : {"\xff\xff", "ffffff", "\x40\x9a", "\x70\xc0"})
      EXPECT_EQ(read_kernel_file(cache + name).find(part), std::string::npos);
  }
  kernel.folder.write("proc/kallsyms", "0000000000000000 T _stext\n");
  kernel.folder.write("proc/modules", "wp512 4096 0 - Live 0x0000000000000000\n");
  EXPECT_EQ(kernel.names(), "");
}

TEST(RunningKernel, CachedSymbolsAreThoseOfTheWholeOfKallsyms) {
  const auto own_functions = [](const KernelSymbols& symbols) {
    std::vector<std::pair<Range<RuntimeAddress>, std::string>> functions;
    for (const auto& function : symbols.functions_where([](auto) { return true; })) {
      if (function.module.empty()) functions.emplace_back(function.range, function.name);
    }
    return functions;
  };
  const KernelSymbols whole = KernelSymbols::load();
  const TestFolder folder;
  for (const char* cache : {"cold", "warm"}) {
    const KernelSymbols symbols = RunningKernel(PrivateCache(folder / "cache")).with_idle_code();
    EXPECT_TRUE(own_functions(symbols) == own_functions(whole)) << cache;
    EXPECT_EQ(symbols.idle_code(), whole.idle_code()) << cache;
  }
}

}  // namespace
}  // namespace opsample
