#pragma once

// What opctl, operf and optop have in common.

#include <string>
#include <vector>

#include "libsample/cli/options.h"
#include "libsample/control/messages.h"
#include "libsample/control/settings.h"

namespace opsample {

// By task, as the help groups them.
struct RecordingOptions {
  std::vector<Option> targets{};
  std::vector<Option> measures{};
  std::vector<Option> stacks{};
  std::vector<Option> session{};
};

// Adds the settings that all of them spell alike to a program's own.
RecordingOptions with_common_options(RecordingOptions own);

// Applies the options that are settings. Repeated lists add up, and replace the stored list.
// Returns whether there were any.
bool apply_settings(const Arguments& arguments, Settings& settings);
// Says so if a setting that was accepted may not be what was meant.
void warn_of_settings(const Arguments& arguments);

// "the whole system", "process 12", and so on.
std::string describe_target(const Settings& settings);
// "cpu-clock, 997 samples a second per CPU"
std::string describe_event(const EventStatus& event);
// "3988 samples (and 3950 idle, 12 lost)"
std::string describe_samples(std::uint64_t samples, std::uint64_t idle, std::uint64_t lost);

}  // namespace opsample
