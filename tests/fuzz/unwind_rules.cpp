// Unwind rules with any expressions, on any registers and stack.

#include "daemon/unwind/frame_state.h"
#include "tests/fuzz/fuzzing.h"

namespace opsample {
namespace {

Register take_register(FuzzedDataProvider& input) {
  return input.ConsumeIntegralInRange<Register>(0, kRegisterCount - 1);
}

// Mostly small, as offsets are.
std::uint64_t take_number(FuzzedDataProvider& input) {
  return input.ConsumeBool() ? input.ConsumeIntegral<std::uint64_t>()
                             : static_cast<std::uint64_t>(input.ConsumeIntegral<std::int8_t>());
}

Expression take_expression(FuzzedDataProvider& input, std::size_t least) {
  Expression expression(input.ConsumeIntegralInRange<std::size_t>(least, 24));
  for (DwarfOperation& operation : expression)
    operation = {input.ConsumeIntegral<std::uint8_t>(), take_number(input), take_number(input)};
  return expression;
}

}  // namespace

void fuzz(FuzzedDataProvider& input) {
  const Architecture& architecture = *input.PickValueInArray({&kAmd64, &kI386, &kArm64});
  UnwindRule rule{take_register(input),
                  static_cast<std::int32_t>(take_number(input)),
                  take_expression(input, 0),
                  take_register(input),
                  false,
                  input.ConsumeBool()};
  while (input.ConsumeBool())
    rule.saved.push_back({take_register(input), static_cast<std::int32_t>(take_number(input))});
  while (input.ConsumeBool())
    rule.computed.push_back({take_register(input), take_expression(input, 1)});
  Registers registers;
  while (input.ConsumeBool()) registers.set(take_register(input), take_number(input));
  const std::uint64_t top = take_number(input);
  const std::vector<char> stack = input.ConsumeRemainingBytes<char>();
  if (step_out(rule, architecture, {top, {stack.data(), stack.size()}, architecture.word_size},
               registers) == Step::kDone)
    require(registers.get(architecture.program_counter).has_value());
}

}  // namespace opsample
