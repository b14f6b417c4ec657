#pragma once

// What /proc shows of a running process. These can wait for the process, so openers call them.

#include <optional>
#include <string>
#include <vector>

#include "daemon/sources/live/mapped_files.h"
#include "daemon/sources/live/proc_files.h"

namespace opsample {

struct ScannedProcess {
  struct Code {
    MapsLine line;
    bool is_executable = false;
    // For anonymous code, the mapping of a file that ends where it begins.
    std::optional<MapsLine> file_before{};
  };

  // Whatever the process does from this moment on is applied over what was read.
  MonotonicTime time{};
  Tid mapped_by{};
  Found::Details details{};  // without its mappings and application
  std::vector<Code> code{};
};

// Nothing if it has gone.
std::optional<ScannedProcess> scan_process(Pid pid, MappedFiles& files);

// Text that was moved onto huge pages shows as anonymous memory where the file's next pages belong.
// If the code holds those very bytes, this gives the file's image; otherwise null.
ImagePtr find_remapped_text(const ScannedProcess::Code& code, Tid tid, MappedFiles& files);

}  // namespace opsample
