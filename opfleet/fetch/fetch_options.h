#pragma once

#include "libsample/cli/options.h"
#include "libsample/profile/selection.h"

namespace opsample {

// What the server keeps apart when it adds up.
struct KeptParts {
  bool totals = false;  // the opposite: even places in the code may be added up
  bool stacks = false;
  bool scripts = false;  // stacks, if the fleet has any scripts
  bool processes = false;
  bool threads = false;
  bool times = false;
  bool hosts = false;
  bool labels = false;
  bool means = false;       // a run for each host, or for the mean of several
  bool operations = false;  // in place of samples
};

struct FetchRequest {
  Selection selection;
  KeptParts kept;
  std::string file;
};

OptionGroup fetch_options();
FetchRequest read_fetch_request(const Arguments& arguments);

}  // namespace opsample
