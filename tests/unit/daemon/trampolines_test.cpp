#include "daemon/images/trampolines.h"

#include <unistd.h>

#include "daemon/sources/live/live_images.h"
#include "daemon/track/address_space.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

constexpr std::string_view kFrameless = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
constexpr std::uint64_t kArena = Trampolines::kArenaSize;
constexpr RuntimeAddress kFirstArena{0x7f0000003000};

std::string arena_of(std::string_view code, std::size_t spacing) {
  std::string arena(kArena, '\0');
  for (std::size_t at = 0; at + spacing <= kArena; at += spacing)
    arena.replace(at, code.size(), code);
  return arena;
}

// A digit for each byte.
std::string pushed_from(const Trampolines& trampolines, RuntimeAddress start, std::size_t size) {
  std::string digits;
  for (std::size_t i = 0; i < size; ++i) digits += std::to_string(trampolines.pushed_at(start + i));
  return digits;
}

TEST(Trampolines, EveryCopyInEveryMergedArenaIsKnown) {
  for (const std::string landing_pad : {"", "\xf3\x0f\x1e\xfa"}) {
    const std::string code = landing_pad + std::string(kFrameless);
    for (const std::size_t spacing : {code.size(), std::size_t{16}, std::size_t{272}}) {
      const auto found = Trampolines::recognise(kFirstArena, arena_of(code, spacing));
      ASSERT_TRUE(found);
      for (const std::uint64_t copy : {std::uint64_t{0}, 7 * spacing, 2 * kArena + 9 * spacing}) {
        EXPECT_EQ(pushed_from(found, kFirstArena + copy, code.size()),
                  std::string(landing_pad.size(), '0') + "00008888880");
      }
    }
  }
}

TEST(Trampolines, OtherCodeIsNotTakenForThem) {
  const std::string once(kFrameless);
  const std::string twice = once + "\x90" + once;
  for (const std::string& code : {arena_of("\x55\x48\x89\xe5\xff\xd1\x5d\xc3", 32), std::string(),
                                  once, twice, arena_of(once, kArena)})
    EXPECT_FALSE(Trampolines::recognise(kFirstArena, code));
}

TEST(Trampolines, BothPartsOfASplitMappingKeepThem) {
  const auto found = Trampolines::recognise(kFirstArena, arena_of(kFrameless, 11));
  AddressSpace space;
  space.map(
      {{kFirstArena, kFirstArena + kArena}, {}, make_image(ImageKind::kAnonymous, ""), found});
  space.map({{kFirstArena + 0x1000, kFirstArena + 0x2000}});
  EXPECT_EQ(space.find(kFirstArena)->trampolines, found);
  EXPECT_EQ(space.find(kFirstArena + 0x2000)->trampolines, found);
}

// Looks up this process's own memory, as if it had been mapped as code.
class OwnCode {
 public:
  ImageLookup look_up(const std::string& memory) {
    return images_.look_up(mapping_of(memory), {"//anon"}, Pid{::getpid()}, Tid{::gettid()}, {});
  }
  bool has_trampolines(const std::string& memory) {
    const ImageLookup lookup = look_up(memory);
    openers_.wait_until([&] { return lookup.is_settled(); });
    Mapping mapping = mapping_of(memory);
    images_.apply(lookup, mapping);
    kept_ = mapping.image;
    return static_cast<bool>(mapping.trampolines);
  }

 private:
  static Mapping mapping_of(const std::string& memory) {
    const RuntimeAddress start{reinterpret_cast<std::uintptr_t>(memory.data())};
    return {{start, start + memory.size()}};
  }

  Openers openers_{std::chrono::minutes(1)};
  LiveImages images_{openers_};
  ImagePtr kept_;
};

TEST(Trampolines, AreFoundInALiveProcessHoweverManyArenasItMakes) {
  const std::string arena = arena_of(kFrameless, 11);
  OwnCode code;
  EXPECT_FALSE(code.has_trampolines(arena + std::string(kArena, '\x90')));
  for (int i = 0; i < 50; ++i) EXPECT_TRUE(code.has_trampolines(arena + arena));
}

TEST(Trampolines, AreNotSoughtInOtherSizesNorInAProcessThatKeepsMappingOtherCode) {
  const std::string other(kArena, '\x90');
  OwnCode code;
  EXPECT_FALSE(code.look_up(other + "more").trampolines);
  for (int i = 0; i < 50; ++i) EXPECT_FALSE(code.has_trampolines(other));
  EXPECT_FALSE(code.look_up(other).trampolines);
}

}  // namespace
}  // namespace opsample
