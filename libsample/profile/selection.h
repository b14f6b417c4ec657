#pragma once

#include <string>
#include <vector>

#include "libsample/profile/profile.h"

namespace opsample {

// Which samples a report is about. An empty list selects everything.
struct Selection {
  std::vector<std::string> images;  // the application or the library
  std::vector<std::string> applications;
  std::vector<std::string> libraries;
  std::vector<std::string> excluded_images;  // neither the application nor the library
  bool exclude_dependent = false;            // only each application's own code

  std::vector<std::string> events;
  std::vector<std::uint64_t> periods;
  std::vector<Pid> pids;
  std::vector<Tid> tids;
  std::vector<Cpu> cpus;
  std::vector<std::string> cgroups;  // each with the cgroups below it
  bool idle = false;

  std::vector<std::string> symbols;
  std::vector<std::string> excluded_symbols;
  bool by_inlined_function = false;  // the innermost one's name counts too

  bool needs_threads() const { return !tids.empty() || !cgroups.empty(); }
  bool needs_names() const { return !symbols.empty() || !excluded_symbols.empty(); }

  bool selects(const EventRow& event) const;
  bool selects(const Task& task) const;
  bool selects(Cpu cpu) const;
  bool selects(const Site& site) const;
};

// Keeps the entries in the selected images. Throws if one that was asked for has no samples.
void select_images(Profile& profile, const Selection& selection);

// The images that a word on the command line means: by identity, else by path or base name.
std::vector<const CodeImage*> match_images(Profile& profile, const std::string& word);

}  // namespace opsample
