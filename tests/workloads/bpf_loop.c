// Loads a BPF program called "test_spin", says so, and runs it for argv[1] milliseconds.
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

enum { kSteps = 2000 };

int main(int argc, char** argv) {
  static struct bpf_insn code[kSteps];
  for (int i = 0; i < kSteps; ++i) code[i] = (struct bpf_insn){BPF_ALU64 | BPF_MUL, 0, 0, 0, 7};
  code[0] = (struct bpf_insn){BPF_LDX | BPF_MEM | BPF_W, 0, 1, 0, 0};
  code[kSteps - 1] = (struct bpf_insn){BPF_JMP | BPF_EXIT, 0, 0, 0, 0};

  static union bpf_attr load;
  load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
  load.insn_cnt = kSteps;
  load.insns = (unsigned long)code;
  load.license = (unsigned long)"GPL";
  strcpy(load.prog_name, "test_spin");
  const int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
  if (argc < 2 || program < 0) return 77;
  puts("loaded");
  fflush(stdout);

  static char packet[64];
  for (const double until = cpu_ms() + atof(argv[1]); cpu_ms() < until;) {
    union bpf_attr run;
    memset(&run, 0, sizeof run);
    run.test.prog_fd = (unsigned)program;
    run.test.data_in = (unsigned long)packet;
    run.test.data_size_in = sizeof packet;
    run.test.repeat = 1000;
    if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) != 0) return 77;
  }
  return 0;
}
