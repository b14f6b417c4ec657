#include "libsample/events/event.h"

#include <linux/perf_event.h>

#include <algorithm>

namespace opsample {
namespace {

bool is_software(const EventCode& code, std::uint64_t one, std::uint64_t other) {
  return code.type == PERF_TYPE_SOFTWARE && (code.config == one || code.config == other);
}

template <class Codes>
auto* find_code(Codes& codes, Cpu cpu) {
  const auto found = std::ranges::find_if(codes, [&](const EventCode& code) {
    return code.cpus.empty() || std::ranges::binary_search(code.cpus, cpu);
  });
  return found == codes.end() ? nullptr : &*found;
}

}  // namespace

const EventCode* Event::code_for(Cpu cpu) const { return find_code(codes, cpu); }
EventCode* Event::code_for(Cpu cpu) { return find_code(codes, cpu); }

bool Event::is_hardware() const {
  return codes.front().type != PERF_TYPE_SOFTWARE && codes.front().type != PERF_TYPE_TRACEPOINT;
}

bool Event::is_clock() const {
  return is_software(codes.front(), PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK);
}

bool Event::happens_in_kernel() const {
  return codes.front().type == PERF_TYPE_TRACEPOINT ||
         is_software(codes.front(), PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS);
}

std::string Event::name_with_modifier() const {
  if (kernel == user) return name;
  return name + (user ? ":u" : ":k");
}

}  // namespace opsample
