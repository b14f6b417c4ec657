#pragma once

#include <string>

#include "libsample/profile/image_catalog.h"
#include "libsample/profile/profile.h"
#include "libsample/profile/selection.h"

namespace opsample {

// What a report tells apart. With none of these it needs only totals.
struct Detail {
  bool threads = false;  // and their cgroups
  bool cpus = false;
  bool stacks = false;
  bool times = false;
  bool joins_processes = false;  // an application's are one task, unless threads are told apart
  bool flat_waits = false;       // with stacks too, a wait is at the user's own code that waits
  bool code = true;              // if not, a source may put all of a thread's samples at one place
  ShownFrames frames = ShownFrames::kNative;
  bool selects_scripts = false;
  // With times, the live heap and the peak come as their changes in each slice, and not as what
  // there is at the end. A negative cost wraps around, so that sums come out right.
  bool heap_changes = false;
  // The exact sums of system calls and disk requests, in place of any samples.
  bool operations = false;
  bool live_blocks = false;  // a column for their number goes with that of the live bytes
  bool hosts = false;
  bool labels = false;
  bool mean_host = false;  // each of a fleet's runs is one host, or the mean of several

  // If so, a source that has scripts gives whole stacks, whether or not `stacks` asks for them.
  bool follows_scripts() const { return frames != ShownFrames::kNative || selects_scripts; }
};

// Where a profile's samples come from. A source is told what is wanted, so that it can select and
// add up in whatever way is cheapest for it. A session file is one kind of source.
class SampleSource {
 public:
  virtual ~SampleSource() = default;

  // For messages.
  virtual std::string name() const = 0;

  // Adds its runs and columns to the profile, and an entry for the samples of the selected times,
  // events, tasks and CPUs at each place. Images and functions are selected later, since that needs
  // their files.
  virtual void add_to(Profile& profile, ImageCatalog& images, const Selection& selection,
                      Detail detail) const = 0;
};

}  // namespace opsample
