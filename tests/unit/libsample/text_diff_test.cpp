#include "libsample/compare/text_diff.h"

#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

std::vector<std::uint32_t> followed(const std::vector<std::string>& before,
                                    const std::vector<std::string>& after) {
  auto lines = follow_lines(SourceText(join(before, "\n")), SourceText(join(after, "\n")));
  lines.erase(lines.begin());
  return lines;
}

TEST(TextDiff, EditedLineIsMatchedWithWhatTookItsPlace) {
  EXPECT_THAT(followed({"a", "x = 1;", "b"}, {"a", "y();", "b"}), testing::ElementsAre(1, 2, 3));
  EXPECT_THAT(followed({"a", "sum += f(1);", "b"}, {"a", "// why", "sum += f(2);", "b"}),
              testing::ElementsAre(1, 3, 4));
  EXPECT_THAT(followed({"a", "gone();", "b"}, {"a", "b"}), testing::ElementsAre(1, 0, 2));
  EXPECT_THAT(followed({"a"}, {}), testing::ElementsAre(0));
}

TEST(TextDiff, UnlikeLinesAreNotMatchedForLyingBetweenCommonOnes) {
  EXPECT_THAT(followed({"if first(a):", "return", "if second(b):", "return", "done"},
                       {"while c:", "more", "return", "for d in e:", "return", "else", "done"}),
              testing::ElementsAre(0, 3, 0, 5, 7));
}

// Every function has the same body, so only its head says whose a line is.
TEST(TextDiff, FunctionsAreFollowedWhenOthersAreAddedRemovedOrMoved) {
  constexpr std::size_t kLinesOfAFunction = 5;
  const auto text_of = [](const std::vector<std::size_t>& functions) {
    std::vector<std::string> lines;
    for (const std::size_t name : functions)
      lines.insert(lines.end(), {fmt::format("void f{}() {{", name), "loop;", "loop;", "}", " "});
    return lines;
  };
  std::mt19937 chance(1);
  for (int round = 0; round < 300; ++round) {
    std::vector<std::size_t> before(2 + chance() % 60);
    std::iota(before.begin(), before.end(), 0);
    std::vector<std::size_t> after = before;
    after.erase(after.begin() + static_cast<std::ptrdiff_t>(chance() % after.size()));
    after.insert(after.begin() + static_cast<std::ptrdiff_t>(chance() % after.size()), 999);
    std::swap(after[chance() % after.size()], after[chance() % after.size()]);
    if (round % 5 == 0) std::ranges::shuffle(after, chance);
    if (round % 50 == 1) std::ranges::reverse(after);
    const auto lines = followed(text_of(before), text_of(after));
    for (std::size_t place = 0; place < after.size(); ++place) {
      for (std::size_t line = 0; after[place] != 999 && line < kLinesOfAFunction; ++line) {
        ASSERT_EQ(lines[after[place] * kLinesOfAFunction + line],
                  place * kLinesOfAFunction + line + 1)
            << "in round " << round;
      }
    }
  }
}

TEST(TextDiff, LongFileIsFollowedPastAnInsertion) {
  std::vector<std::string> before(100'000);
  for (std::size_t line = 0; line < before.size(); ++line) before[line] = std::to_string(line);
  std::vector<std::string> after = before;
  after.insert(after.begin() + 10, 500, "new");
  const auto lines = followed(before, after);
  for (std::size_t line = 0; line < before.size(); ++line)
    ASSERT_EQ(lines[line], line + (line < 10 ? 1 : 501));
}

}  // namespace
}  // namespace opsample
