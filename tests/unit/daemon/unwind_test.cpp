#include <dwarf.h>

#include <atomic>
#include <random>

#include "daemon/unwind/frame_state.h"
#include "daemon/unwind/unwind_tables.h"
#include "libsample/base/error.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

constexpr std::uint64_t kTop = 0xffff'0000'1000;
using Words = std::array<std::uint64_t, 4>;

Registers registers_with(std::initializer_list<std::pair<Register, std::uint64_t>> values) {
  Registers registers;
  for (const auto& [number, value] : values) registers.set(number, value);
  return registers;
}

// Every image's file is this program.
class OwnProgram : public ImageFiles {
 public:
  using ImageFiles::ImageFiles;
  Open opener_of(const Mapping& /*mapping*/, Tid /*mapped_by*/) override {
    return [this] {
      if (has_no_descriptors) throw Error("Too many open files");
      ++openings;
      return open_regular("/proc/self/exe");
    };
  }
  UnwindTables::Lookup wait_for(UnwindTables& tables, const Mapping& mapping) {
    openers().wait_until([&] { return tables.of(mapping, Tid{}).awaited == nullptr; });
    return tables.of(mapping, Tid{});
  }

  std::atomic<bool> has_no_descriptors = false;
  std::atomic<int> openings = 0;
};

TEST(UnwindTables, UnusedRulesAreLetGoAndComeBackWithoutTheFile) {
  Openers openers;
  OwnProgram files(openers);
  UnwindTables tables(files);
  const Mapping busy{.range = {}, .image = make_image(ImageKind::kElf, "/busy")};
  const Mapping quiet{.range = {}, .image = make_image(ImageKind::kElf, "/quiet")};
  if (files.wait_for(tables, quiet).table == nullptr)
    GTEST_SKIP() << "this architecture is not unwound";
  const std::size_t empty = files.wait_for(tables, quiet).table->bytes();
  const FileOffset code{
      ElfFile::open(open_regular("/proc/self/exe"))->section(".text")->header.sh_offset};
  const auto rules_in = [&](const Mapping& mapping) {
    int rules = 0;
    for (std::uint64_t byte = 0; byte < 1000; ++byte)
      rules += files.wait_for(tables, mapping).table->find(code + byte) != nullptr ? 1 : 0;
    return rules;
  };
  const int rules = rules_in(quiet);
  for (int minute = 1; minute <= 10; ++minute) {
    rules_in(busy);
    tables.tidy(MonotonicTime(std::chrono::minutes(minute)));
  }
  EXPECT_GT(files.wait_for(tables, busy).table->bytes(), empty);
  EXPECT_EQ(files.wait_for(tables, quiet).table->bytes(), empty);
  EXPECT_GT(rules, 0);
  EXPECT_EQ(rules_in(quiet), rules);
  EXPECT_EQ(files.openings, 2);
}

TEST(UnwindTables, AllTogetherStayWithinTheBudgetAndComeBackLater) {
  Openers openers;
  OwnProgram files(openers);
  const auto one = UnwindTable::load(open_regular("/proc/self/exe"));
  if (!one) GTEST_SKIP() << "this architecture is not unwound";
  UnwindTables tables(files, 3 * one->bytes());
  std::vector<Mapping> mappings(10);
  for (Mapping& mapping : mappings) mapping.image = make_image(ImageKind::kElf, "/a");
  for (const Mapping& mapping : mappings) files.wait_for(tables, mapping);
  EXPECT_EQ(std::ranges::count_if(mappings,
                                  [&](const Mapping& mapping) {
                                    return files.wait_for(tables, mapping).table != nullptr;
                                  }),
            3);
  EXPECT_EQ(files.openings, 10);

  const Mapping& dropped = *std::ranges::find_if(mappings, [&](const Mapping& mapping) {
    return files.wait_for(tables, mapping).why_no_rule == StackEnding::kNoRoom;
  });
  tables.tidy(MonotonicTime(UnwindTables::kTryAgainAfter));
  EXPECT_NE(files.wait_for(tables, dropped).table, nullptr);
}

TEST(UnwindTables, PassingFaultIsNotTakenForALackOfRules) {
  Openers openers;
  OwnProgram files(openers);
  if (!UnwindTable::load(open_regular("/proc/self/exe")))
    GTEST_SKIP() << "this architecture is not unwound";
  UnwindTables tables(files);
  const Mapping mapping{.range = {}, .image = make_image(ImageKind::kElf, "/a")};
  files.has_no_descriptors = true;
  EXPECT_EQ(files.wait_for(tables, mapping).why_no_rule, StackEnding::kUnreadable);
  files.has_no_descriptors = false;
  openers.wait_until([&] { return tables.of(mapping, Tid{}).table != nullptr; });
  EXPECT_EQ(files.openings, 1);
}

TEST(UnwindExpression, PltRuleDependsOnThePlaceInTheStub) {
  const Expression plt{{DW_OP_breg7, 8}, {DW_OP_breg16, 0}, {DW_OP_lit15},
                       {DW_OP_and},      {DW_OP_lit11},     {DW_OP_ge},
                       {DW_OP_lit3},     {DW_OP_shl},       {DW_OP_plus}};
  EXPECT_EQ(evaluate(plt, registers_with({{7, 100}, {16, 0x1020}}), {}, 0), 108U);
  EXPECT_EQ(evaluate(plt, registers_with({{7, 100}, {16, 0x102b}}), {}, 0), 116U);
  EXPECT_EQ(evaluate(plt, registers_with({{7, 100}}), {}, 0), std::nullopt);
}

TEST(UnwindExpression, RandomOnesNeverReadOutsideTheCopy) {
  std::mt19937 random(1);
  const std::string bytes = bytes_of(Words{1, 1, 1, 1});
  for (int round = 0; round < 20'000; ++round) {
    Expression expression(random() % 24);
    for (DwarfOperation& op : expression)
      op = {static_cast<std::uint8_t>(random() % 0xa0), random() % 64, random() % 64};
    expression.push_back({DW_OP_deref});
    const auto word = evaluate(expression, registers_with({{7, 8}}), {8, bytes}, 16);
    ASSERT_TRUE(!word || std::has_single_bit(*word));
  }
}

TEST(StepOut, RestoresSavedRegistersAndForgetsScratchOnes) {
  const std::string bytes = bytes_of(Words{0, 0xb, 0x401000, 0});
  Registers registers = registers_with({{7, kTop}, {0, 1}, {3, 2}, {12, 3}});
  const UnwindRule rule{
      .cfa_register = 7, .cfa_offset = 24, .return_address = 16, .saved = {{3, -16}, {16, -8}}};
  ASSERT_EQ(step_out(rule, kAmd64, {kTop, bytes}, registers), Step::kDone);
  EXPECT_EQ(std::tuple(registers.get(16), registers.get(7), registers.get(3), registers.get(12),
                       registers.get(0)),
            std::tuple(0x401000U, kTop + 24, 0xbU, 3U, std::nullopt));
  EXPECT_EQ(step_out(rule, kAmd64, {kTop, bytes}, registers), Step::kPastTheCopy);
}

TEST(StepOut, RegisterThatAnEpilogueHasPoppedKeepsItsValue) {
  const std::string bytes = bytes_of(Words{0x401000});
  Registers registers = registers_with({{7, kTop}, {6, 77}});
  const UnwindRule rule{
      .cfa_register = 7, .cfa_offset = 8, .return_address = 16, .saved = {{6, -16}, {16, -8}}};
  ASSERT_EQ(step_out(rule, kAmd64, {kTop, bytes}, registers), Step::kDone);
  EXPECT_EQ(registers.get(6), 77U);
}

TEST(StepOut, Arm64LeafReturnsThroughItsLinkRegisterOnce) {
  Registers registers = registers_with({{31, kTop}, {30, 0xaaaa'0000'0400}});
  const UnwindRule leaf{.cfa_register = 31, .return_address = 30};
  const std::string bytes = bytes_of(Words{});
  ASSERT_EQ(step_out(leaf, kArm64, {kTop, bytes}, registers), Step::kDone);
  EXPECT_EQ(registers.get(32), 0xaaaa'0000'0400U);
  EXPECT_EQ(step_out(leaf, kArm64, {kTop, bytes}, registers), Step::kImpossible);
}

}  // namespace
}  // namespace opsample
