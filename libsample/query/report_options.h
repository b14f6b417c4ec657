#pragma once

// The options and profile specifications that every report tool takes.

#include <string>
#include <vector>

#include "libsample/annotate/source_files.h"
#include "libsample/cli/options.h"
#include "libsample/profile/call_paths.h"
#include "libsample/profile/load_profile.h"
#include "libsample/profile/name_code.h"

namespace opsample {

OptionGroup selection_options();
OptionGroup fleet_options();
Option own_code_option();
Option frames_option();
OptionGroup path_options();
OptionGroup file_options();
OptionGroup ignored_report_options();

struct ReportRequest {
  std::vector<std::string> session_files;
  std::optional<std::string> fleet;  // a server's URL, in place of sessions
  Selection selection;
  PathEdits edits;
  std::optional<std::string> own_code;  // the pattern, which may be empty
  Naming naming;
  SourcePaths sources;
  double threshold = 0;
  bool wall_clock = false;
  bool shows_progress = false;
  // If it is not given: mixed with `own_code` or where the selection names a script, else native.
  std::optional<ShownFrames> frames{};
};

std::optional<ShownFrames> read_frames(const Arguments& arguments);

// What file_options() say.
Naming read_naming(const Arguments& arguments, SourcePaths& sources);

// `words` are the images and specifications. Finds the sessions too, and says which it chose if the
// user didn't.
ReportRequest read_report_request(const Arguments& arguments,
                                  const std::vector<std::string>& words);

}  // namespace opsample
