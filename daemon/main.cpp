#include "daemon/control/daemon.h"
#include "libsample/cli/program.h"

int main(int argc, char** argv) {
  const opsample::Syntax syntax{
      .program = "opsampled",
      .usage = "",
      .summary = "The daemon that records samples. opctl and operf start it.",
      .groups = {{"Options",
                  {{"check-bpf", 0, "", "load the BPF programs, and say whether that worked"}}}}};
  return opsample::run_program(argc, argv, syntax, [](const opsample::Arguments& arguments) {
    return arguments.has("check-bpf") ? opsample::check_bpf() : opsample::run_daemon();
  });
}
