#pragma once

#include <string>
#include <vector>

#include "libsample/profile/profile.h"
#include "libsample/profile/time_range.h"

namespace opsample {

// Which samples a report is about. An empty list selects everything.
struct Selection {
  std::vector<std::string> images;  // the application or the library
  std::vector<std::string> applications;
  std::vector<std::string> libraries;
  std::vector<std::string> excluded_images;  // neither the application nor the library
  bool exclude_dependent = false;            // only each application's own code

  std::vector<std::string> hosts;   // patterns
  std::vector<std::string> labels;  // KEY=PATTERN; each key must match one of its patterns
  std::vector<std::string> events;
  std::vector<std::uint64_t> periods;
  std::vector<std::string> unit_masks;
  std::vector<Pid> pids;
  std::vector<Tid> tids;
  std::vector<std::string> processes;  // patterns for their names, or pids
  std::vector<std::string> threads;
  std::vector<std::string> excluded_threads;
  std::vector<Cpu> cpus;
  std::vector<std::string> cgroups;  // each with the cgroups below it
  std::vector<ThreadState> causes;   // of waits; time on a CPU has none, and stays
  std::vector<ThreadState> excluded_causes;
  TimeRange time;
  bool kernel = true;  // where the sample itself was taken
  bool user = true;
  bool idle = false;

  std::vector<std::string> symbols;
  std::vector<std::string> excluded_symbols;
  bool by_inlined_function = false;  // the innermost one's name counts too

  bool any_build = false;     // a file stands for every build that has been at its path
  bool joins_runs = false;    // a session is one run, however often a daemon was started in it
  bool may_be_empty = false;  // as one side of a comparison, or a moment of a live view
  bool is_live = false;       // the session may be empty too

  bool needs_threads() const {
    return !tids.empty() || !cgroups.empty() || !threads.empty() || !excluded_threads.empty();
  }
  bool needs_names() const { return !symbols.empty() || !excluded_symbols.empty(); }
  // Whether it matters where in the code a sample was taken.
  bool needs_code() const {
    return needs_names() || !images.empty() || !libraries.empty() || !excluded_images.empty() ||
           exclude_dependent || !kernel || !user;
  }

  bool selects(const EventRow& event) const;
  bool selects(const Origin& origin) const;
  bool selects(const Task& task) const;
  bool selects(Cpu cpu) const;
  bool selects(const Site& site) const;
};

// Selects only the live heap, of which there may be none.
void select_live_heap(Selection& selection);

// Whether one of the images that are asked for, or excluded, is a script.
bool names_a_script(Profile& profile, const Selection& selection);

// A script is like an application, and has the samples of all that it calls.
// Keeps the entries in the selected images. Throws if one that was asked for has no samples.
void select_images(Profile& profile, const Selection& selection);
// Where the selection may be empty, that is left to the caller: an error, or else warnings.
void tell_of_missing_images(Profile& profile, bool is_nothing_left);

}  // namespace opsample
