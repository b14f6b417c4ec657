#include "daemon/control/daemon.h"
#include "libsample/cli/program.h"

int main(int argc, char** argv) {
  const opsample::Syntax syntax{
      .program = "opsampled",
      .usage = "",
      .summary = "The daemon that records samples. opctl and operf start it.",
      .groups = {}};
  return opsample::run_program(argc, argv, syntax,
                               [](const opsample::Arguments&) { return opsample::run_daemon(); });
}
