#include <cstdlib>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/events/cpus.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/generic_events.h"
#include "libsample/events/negotiation.h"
#include "opctl/ophelp/event_list.h"

namespace opsample {
namespace {

Syntax syntax() {
  return {
      .program = "ophelp",
      .usage = "[OPTION]... [WORD]",
      .summary =
          "List the events that can be opened on this machine; with a word, those that mention "
          "it. For a name of OProfile's, such as CPU_CLK_UNHALTED, print its number.",
      .groups =
          {{"Options",
            {{"encode", 0, "EVENTS", "print the codes that the kernel would be given"},
             {"check-events", 'e', "", "fail unless the events that follow can be sampled here"},
             {"get-default-event", 'd', "",
              "print the event that is sampled unless another is chosen"},
             {"get-cpu-type", 'r', "", "print what libpfm4 takes this CPU for"},
             {"cpu-type", 'c', "TYPE", "have libpfm4 assume this CPU, such as skl"},
             {"unit-mask", 'u', "EVENT", "print the unit mask in its code"},
             {"extra-mask", 'E', "EVENT", "print its code's edge, any, inv and cmask bits"},
             {"ignore-count", 'i', "", "with -e, the events have no COUNT field, as for ocount"},
             {"xml", 'X', "", "refused: there is no XML"}}},
           ignored_options({{"callgraph", 0, "DEPTH"}})},
      .examples = {{"cache", "the events that mention caches"},
                   {"--encode=cycles:u", "what the kernel would be asked for"}}};
}

std::string codes_text(const std::string& list) {
  std::string text;
  for (const Event& event : EventParser().parse(list)) {
    for (const EventCode& code : event.codes) {
      text += fmt::format("{} type={} config={:#x}", printable(event.name_with_modifier()),
                          code.type, code.config);
      if (code.config1 != 0 || code.config2 != 0)
        text += fmt::format(" config1={:#x} config2={:#x}", code.config1, code.config2);
      text += code.cpus.empty() ? "\n" : fmt::format(" cpus={}\n", format_cpu_list(code.cpus));
    }
  }
  return text;
}

Trial on_this_thread() { return {.thread = kThisThread, .cpus = online_cpus()}; }

// What the PMU is programmed with. A generic event's own code is the kernel's, and says nothing.
std::uint64_t hardware_code(const std::string& text) {
  EventParser parser;
  const Event event = parse_event(text);
  const GenericEvent* generic = find_generic_event(event.name);
  if (generic == nullptr || !event.is_hardware()) return event.codes.front().config;
  const std::string name = text.substr(0, text.find(':'));
  if (const auto code = parser.vendor_events().encode(name); code && code->type != generic->type)
    return code->config;
  for (const Pmu& pmu : parser.pmus()) {
    for (const std::string& own : pmu.event_names()) {
      if (pmu.is_core && generic->is_called(own)) return pmu.encode(own).config;
    }
  }
  throw Error("this machine has no number for {}; `ophelp` lists its events", name);
}

std::string code_field(const std::string& text, unsigned shift, std::uint64_t mask) {
  return fmt::format("{}\n", hardware_code(text) >> shift & mask);
}

void check_events(const std::vector<std::string>& lists, EventUse use) {
  if (lists.empty()) throw UsageError("--check-events needs the events to check");
  std::vector<Event> events = EventParser(use).parse(join(lists, ","));
  for (const std::span<Event> group : groups_of(events)) {
    if (const auto refusal = negotiate_what_is_permitted(group, on_this_thread()))
      throw Error("{}", explain(*refusal, kThisThread, Restrictions::of_this_process()));
  }
}

int run(const Arguments& arguments) {
  if (arguments.has("xml"))
    throw UsageError("there is no XML output; `opctl --list-events` has one event a line");
  const auto cpu_type = arguments.value("cpu-type");
  if (cpu_type) {
    ::setenv("LIBPFM_FORCE_PMU", cpu_type->c_str(), 1);
    if (VendorEvents().cpu_types().empty())
      throw UsageError(
          "libpfm4 has no CPU type '{}'; they are such as skl, icx and amd64_fam19h_zen3",
          *cpu_type);
  }
  const std::string word = join(arguments.operands(), " ");
  if (const auto events = arguments.value("encode")) {
    print(codes_text(*events));
  } else if (arguments.has("check-events")) {
    check_events(arguments.operands(),
                 arguments.has("ignore-count") ? EventUse::kCounting : EventUse::kSampling);
  } else if (const auto event = arguments.value("unit-mask")) {
    print(code_field(*event, 8, 0xff));
  } else if (const auto event = arguments.value("extra-mask")) {
    print(code_field(*event, 0, 0xffa40000));
  } else if (arguments.has("get-default-event")) {
    std::vector cycles{parse_event("cycles")};
    print(negotiate_what_is_permitted(cycles, on_this_thread()) ? "cpu-clock\n" : "cycles\n");
  } else if (arguments.has("get-cpu-type")) {
    const VendorEvents vendor;
    if (!vendor.problem().empty()) throw Error("{}", vendor.problem());
    print(join(vendor.cpu_types(), "\n") + "\n");
  } else if (!cpu_type && is_oprofile_name(word)) {
    print(code_field(word, 0, 0xff));
  } else {
    print(events_text({.word = word, .unchecked = cpu_type.has_value(), .oprofile_names = true}));
  }
  return 0;
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
