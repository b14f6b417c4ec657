#include "daemon/unwind/skid.h"

#include <algorithm>

#include "daemon/images/safe_lookup.h"
#include "libsample/elf/frame_ranges.h"

namespace opsample {
namespace {

constexpr auto kKeepUnused = std::chrono::minutes(5);
constexpr auto kTryAgainAfter = std::chrono::seconds(10);
constexpr std::size_t kRoomForCode = 256 << 20;
constexpr std::size_t kMostCalls = 1 << 18;

}  // namespace

std::optional<std::size_t> SkidCheck::find_kernel_frame(
    RuntimeAddress sampled, std::span<const RuntimeAddress> chain) const {
  const auto function =
      range_at(kernel_functions_, sampled).value_or(Range<RuntimeAddress>{sampled, sampled + 1});
  for (std::size_t i = 0; i < chain.size(); ++i) {
    // All but the first are return addresses, which can lie just past their function's end.
    if (function.contains(i == 0 ? chain[i] : chain[i] - 1)) return i;
  }
  return std::nullopt;
}

std::optional<bool> SkidCheck::are_in_one_function(CodeLocation one, CodeLocation other, Tid tid) {
  if (one.mapping != other.mapping) return false;
  const auto function = function_at(one, tid);
  const auto others = function_at(other, tid);
  if (!function && !others && one.offset != other.offset) return std::nullopt;
  return function == others;
}

// If the stack pointer has moved, the slot where the rule expects the return address holds
// something else: data, or the return address of another call. It is the right one if the
// instruction before it calls the sampled function, by its address or by its name. A call through a
// pointer could have gone anywhere, so it proves nothing.
bool SkidCheck::bears_out(CodeLocation sampled, const CallChain& chain, Tid tid) {
  if (chain.callers.empty() || !calls(chain.callers.front(), sampled, tid)) return false;
  // The slot may also hold a stale return address, left by an earlier call of the same function.
  // Unwinding on from such a slot soon fails, so the chain must reach the outermost frame or be
  // long.
  return chain.ending == StackEnding::kWhole ||
         (chain.ending != StackEnding::kNoUnwindInfo && chain.callers.size() >= kConvincingCallers);
}

void SkidCheck::tidy(MonotonicTime now) {
  now_ = now;
  code_.erase_if([&](const Code& code) { return code.used + kKeepUnused < now; });
  std::vector<Code*> loaded;
  code_.for_each([&](Code& code) {
    if (code.targets != nullptr) loaded.push_back(&code);
  });
  std::ranges::sort(loaded, std::greater(), &Code::used);
  std::size_t bytes = 0;
  for (Code* code : loaded) {
    bytes += code->targets->bytes();
    if (bytes > kRoomForCode) *code = {.next_try = code->used + kTryAgainAfter, .used = code->used};
  }
}

SkidCheck::Code& SkidCheck::code_of(CodeLocation place, Tid tid) {
  Code& code = code_[place.mapping->image];
  code.used = now_;
  if (code.targets != nullptr || now_ < code.next_try) return code;
  if (!code.loading) {
    code.loading = files_.read(*place.mapping, tid, Urgency::kUrgent, [](Fd file) {
      return unless_reading_fails([&] {
        const auto elf = ElfFile::open(std::move(file));
        return elf ? std::optional<CallTargets>(*elf) : std::nullopt;
      });
    });
  }
  if (!code.loading->is_settled()) {
    awaited_ = *code.loading;
  } else if (const auto* loaded = code.loading->get(); loaded != nullptr && *loaded) {
    code.targets = &**loaded;
  } else if (loaded != nullptr) {
    code = {.next_try = now_ + kTryAgainAfter, .used = now_};
  }
  return code;
}

std::optional<Range<ElfAddress>> SkidCheck::function_at(CodeLocation place, Tid tid) {
  const Code& code = code_of(place, tid);
  return code.targets != nullptr ? code.targets->function_at(place.offset) : std::nullopt;
}

bool SkidCheck::calls(CodeLocation call, CodeLocation callee, Tid tid) {
  const auto function = function_at(callee, tid);
  Code& from = code_of(call, tid);
  Code& to = code_of(callee, tid);
  if (!function || from.targets == nullptr || to.targets == nullptr) return false;

  if (from.calls.size() == kMostCalls) from.calls.clear();
  const auto [entry, is_new] = from.calls.try_emplace(call.offset);
  if (is_new) entry->second = from.targets->target_of(call.offset);
  const CallTargets::Target target = entry->second;
  if (!target.name) return &from == &to && target.address == function->start;

  if (to.bindings.size() == kMostCalls) to.bindings.clear();
  const auto [binding, is_unknown] = to.bindings.try_emplace({*target.name, function->start});
  if (is_unknown) {
    binding->second = to.targets->binds(*target.name, function->start);
  }
  return binding->second;
}

}  // namespace opsample
