#include "libsample/cli/options.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using Strings = std::vector<std::string>;

Arguments parse(const Strings& words, bool takes_command = false) {
  const Syntax syntax{
      "tool",
      "",
      "",
      {{"", {{"symbols", 'l'}, {"threshold", 't', "N"}, {"percent", '%'}, {"depth", 'g', "[N]"}}}},
      takes_command};
  return {syntax, words};
}

TEST(Options, ValuesComeInEveryUsualForm) {
  for (const Strings& words : {Strings{"-t1"},
                               {"-t=1"},
                               {"-t", "1"},
                               {"-lt1"},
                               {"-l%t", "1"},
                               {"--threshold=1"},
                               {"-t5", "--threshold", "1"}}) {
    EXPECT_EQ(parse(words).value("threshold"), "1") << words.front();
    EXPECT_EQ(parse(words).operands(), Strings{}) << words.front();
  }
  EXPECT_EQ(parse({"-t", "-l"}).value("threshold"), "-l");
  EXPECT_TRUE(parse({"-l", "-l"}).has("symbols"));
}

TEST(Options, OptionalValueTakesTheNextWordOnlyIfItIsANumber) {
  EXPECT_EQ(parse({"--depth", "16"}).value("depth"), "16");
  const Arguments arguments = parse({"--depth", "./program", "-l", "{", "--", "-t"});
  EXPECT_EQ(arguments.value("depth"), "");
  EXPECT_EQ(arguments.operands(), (Strings{"./program", "{", "-t"}));
}

TEST(Options, CommandKeepsItsOwn) {
  const Arguments arguments = parse({"--thr", "2", "ls", "-l", "--", "x"}, true);
  EXPECT_EQ(arguments.value("threshold"), "2");
  EXPECT_FALSE(arguments.has("symbols"));
  EXPECT_EQ(arguments.operands(), (Strings{"ls", "-l", "--", "x"}));
  EXPECT_TRUE(fails_with("did you mean --threshold", [] { parse({"--thresh", "2"}); }));
}

}  // namespace
}  // namespace opsample
