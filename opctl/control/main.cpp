#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/record/recording_options.h"
#include "opctl/control/controller.h"
#include "opctl/control/machine_check.h"
#include "opctl/control/self_test/self_test.h"

namespace opsample {
namespace {

struct Command {
  Option option;
  void (*run)(Controller&);  // none for --check, which needs no session folder
  bool takes_settings = false;
};

template <void (Controller::*Action)()>
void call(Controller& controller) {
  (controller.*Action)();
}

std::vector<Command> commands() {
  return {
      {{"start", 's', "", "start the daemon if need be, and sample"},
       call<&Controller::start>,
       true},
      {{"start-daemon", 0, "", "start the daemon, paused"}, call<&Controller::start_paused>, true},
      {{"dump", 'd', "", "wait until every sample so far is readable"}, call<&Controller::dump>},
      {{"stop", 't', "", "dump, and pause"}, call<&Controller::stop>},
      {{"shutdown", 'h', "", "dump, and end the daemon"}, call<&Controller::shut_down>},
      {{"reset", 0, "", "erase the current session"}, call<&Controller::reset>},
      {{"save", 0, "NAME", "move the current session to NAME"}, call<&Controller::save>},
      {{"import", 0, "FILE",
        "make a perf.data file (- for a pipe) the current session; that becomes 'previous'"},
       call<&Controller::import_recording>,
       true},
      {{"status", 0, "", "show the daemon, its settings and its cost"},
       call<&Controller::show_status>},
      {{"sessions", 0, "", "list the stored sessions"}, call<&Controller::list_sessions>},
      {{"list-events", 'l', "[WORD]", "list the events that can be opened here"},
       call<&Controller::list_events>},
      {{"check", 0, "", "say what may be sampled here, and how to allow more"}, nullptr},
      {{"init", 0, "", "nothing: there is no module to load"},
       [](Controller&) { notice("there is no module to load; `opctl --start` begins sampling"); }},
      {{"deinit", 0, "", "the same as --shutdown"}, call<&Controller::shut_down>},
  };
}

OptionGroup obsolete_options() {
  return ignored_options({{"buffer-size", 0, "N"},
                          {"buffer-watershed", 0, "N"},
                          {"cpu-buffer-size", 0, "N"},
                          {"kernel-range", 0, "RANGE"},
                          {"xen", 0, "FILE"},
                          {"active-domains", 0, "LIST"},
                          {"s390hwsampbufsize", 0, "N"},
                          {"verbose", 'V', "[LIST]"}});
}

RecordingOptions setting_options() {
  return with_common_options(
      {.targets = {{"image", 'i', "LIST", "keep only the samples of these programs and libraries"},
                   {"pid", 0, "LIST",
                    "sample only these processes, and the children that they start"}},
       .measures = {{"event", 'e', "EVENT",
                     "NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]], NAME:u or NAME:k; may be repeated; "
                     "'default' is cycles, or cpu-clock where there are no counters"},
                    other_spelling({"events", 0, "LIST"}, "event")},
       .stacks = {{"callgraph", 'c', "[DEPTH]",
                   "record call stacks, of at most this many frames; 0 for none"},
                  {"vmlinux", 0, "FILE",
                   "the kernel's ELF file; 'auto' takes names from kallsyms"}},
       .session = {{"separate-cpu", 0, "", "give text reports a column for each CPU"},
                   {"separate-thread", 0, "", "or for each thread"},
                   {"separate", 'p', "LIST", "the same, as cpu, thread or none"}}});
}

Syntax syntax() {
  OptionGroup actions{"Actions, one at a time", {}};
  for (const Command& command : commands()) actions.options.push_back(command.option);
  const RecordingOptions settings = setting_options();
  return {.program = "opctl",
          .usage = "ACTION [SETTING]...",
          .summary =
              "Control the daemon that samples the whole system. Settings are remembered for "
              "later starts, and 'all' clears a list.",
          .groups = {actions,
                     {"With an action",
                      {{"session-dir", 0, "DIR",
                        "the session folder (else $OPSAMPLE_SESSION_DIR, else /var/lib/oprofile "
                        "for root)"},
                       {"setup", 0, "", "only store the settings, as they do alone"},
                       {"format", 0, "FORMAT", "with --status: text or json"},
                       {"image-path", 0, "DIRS",
                        "with --import: also look here for the recorded programs"},
                       {"self-test", 0, "",
                        "with --check: also profile a built-in workload, and check the results "
                        "against its known answer"}}},
                     {"Settings: what to profile", settings.targets},
                     {"Settings: what to measure", settings.measures},
                     {"Settings: stacks and names", settings.stacks},
                     {"Settings: the session", settings.session},
                     obsolete_options()},
          .help_without_arguments = true,
          .takes_operands = false,
          .examples = {{"--check --self-test", "prove that profiling works here"},
                       {"--start --callgraph", "sample the whole system, with stacks"},
                       {"--dump", "make the samples so far readable"},
                       {"--shutdown", "stop"}}};
}

int run(const Arguments& arguments) {
  if (!arguments.operands().empty()) {
    throw UsageError(
        "unexpected '{}'; opctl takes only options, and `operf COMMAND` profiles a command",
        arguments.operands().front());
  }
  std::vector<Command> chosen = commands();
  std::erase_if(chosen, [&](const Command& command) {
    const std::string_view name = command.option.name;
    return !arguments.has(name) && !(name == "check" && arguments.has("self-test"));
  });
  if (chosen.size() > 1) {
    throw UsageError("--{} and --{} are both actions; give one at a time", chosen[0].option.name,
                     chosen[1].option.name);
  }
  if (arguments.has("format") && !arguments.has("status"))
    throw UsageError("--format is for --status");
  if (arguments.has("image-path") && !arguments.has("import"))
    throw UsageError("--image-path is for --import");
  Settings given;
  const bool has_settings = apply_settings(arguments, given);
  warn_of_settings(arguments);
  const bool has_obsolete = std::ranges::any_of(
      obsolete_options().options, [&](const Option& option) { return arguments.has(option.name); });
  if (chosen.empty() && !has_settings && !has_obsolete) {
    throw UsageError("there is nothing to do: give an action such as --start, or a setting");
  }
  if (!chosen.empty() && has_settings && !chosen.front().takes_settings) {
    throw UsageError("settings go alone or with --start, not with --{}",
                     chosen.front().option.name);
  }
  if (!chosen.empty() && chosen.front().run == nullptr) {
    print(machine_check_text());
    return arguments.has("self-test") ? run_self_test() : 0;
  }
  Controller controller(arguments);
  chosen.empty() ? controller.set_up() : chosen.front().run(controller);
  return 0;
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
