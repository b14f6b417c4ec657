// Precise sampling (PEBS, IBS) reports an instruction pointer that is older than the other
// registers and the stack. This single-steps a command on x86-64, and writes skidK.data files in
// perf's pipe format, whose registers and stacks are read K instructions after the address.
// skid0.data has the true stacks, and laterK.data the true stacks of K instructions later. A sample
// has the same thread id in every file.
// Usage: stale_ip SAMPLES COMMAND...  (the command should run for a few seconds)
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kFiles = 4, kStack = 32768, kAttributeRecord = 64, kStepsBetweenSamples = 101 };
static const int kSkids[kFiles] = {0, 1, 10, 100};

static void put(FILE* file, int type, int misc, const void* body, int size) {
  struct perf_event_header header = {type, misc, sizeof header + size};
  fwrite(&header, sizeof header, 1, file);
  fwrite(body, size, 1, file);
}

static FILE* begin(const char* kind, int skid, int pid) {
  char name[64], line[512], modes[8];
  sprintf(name, "%s%d.data", kind, skid);
  FILE* file = fopen(name, "w");
  fwrite("PERFILE2\20\0\0\0\0\0\0\0", 16, 1, file);
  struct perf_event_attr attr = {.size = sizeof attr,
                                 .sample_period = 1000,
                                 .precise_ip = skid > 0 && kind[0] == 's' ? 2 : 0,
                                 .exclude_callchain_user = 1,
                                 .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
                                                PERF_SAMPLE_STACK_USER,
                                 .sample_regs_user = 0xff01ff,
                                 .sample_stack_user = kStack};
  put(file, kAttributeRecord, 0, &attr, sizeof attr);
  sprintf(name, "/proc/%d/maps", pid);
  for (FILE* maps = fopen(name, "r"); fgets(line, sizeof line, maps);) {
    struct {
      int pid, tid;
      uint64_t start, size, offset;
      char path[256];
    } map = {pid, pid};
    const int fields = sscanf(line, "%lx-%lx %s %lx %*s %*s %255s", &map.start, &map.size, modes,
                              &map.offset, map.path);
    if (fields < 5 || modes[2] != 'x' || map.path[0] != '/') continue;
    map.size -= map.start;
    put(file, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, &map, sizeof map);
  }
  return file;
}

static void put_sample(FILE* file, int pid, uint64_t number, uint64_t ip,
                       const struct user_regs_struct* r, int memory) {
  static uint64_t sample[23 + kStack / 8];
  // clang-format off
  const uint64_t head[22] = {
      ip, pid | (5000000 + number) << 32, 1000000 + number * 1000, PERF_SAMPLE_REGS_ABI_64,
      r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->rsp, ip,
      r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, kStack};
  // clang-format on
  memcpy(sample, head, sizeof head);
  sample[22 + kStack / 8] = pread(memory, sample + 22, kStack, r->rsp);
  put(file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sample, sizeof sample);
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const int pid = fork();
  if (pid == 0) execvp(argv[2], argv + 2), _exit(1);
  usleep(500000);
  if (ptrace(PTRACE_ATTACH, pid, 0, 0) != 0) return 1;
  waitpid(pid, 0, 0);
  char name[64];
  sprintf(name, "/proc/%d/mem", pid);
  const int memory = open(name, O_RDONLY);
  FILE *files[kFiles], *later[kFiles];
  for (int k = 0; k < kFiles; k++) {
    files[k] = begin("skid", kSkids[k], pid);
    later[k] = begin("later", kSkids[k], pid);
  }

  for (int number = 0; number < atoi(argv[1]); number++) {
    // Apart, so that the samples are not all of one loop.
    ptrace(PTRACE_CONT, pid, 0, 0), usleep(1000), kill(pid, SIGSTOP), waitpid(pid, 0, 0);
    uint64_t sampled = 0;
    for (int step = 0; step < kStepsBetweenSamples; step++) {
      struct user_regs_struct registers;
      ptrace(PTRACE_SINGLESTEP, pid, 0, 0), waitpid(pid, 0, 0);
      if (ptrace(PTRACE_GETREGS, pid, 0, &registers) != 0) return 1;
      if (step == 0) sampled = registers.rip;
      for (int k = 0; k < kFiles; k++) {
        if (step != kSkids[k]) continue;
        put_sample(files[k], pid, number, sampled, &registers, memory);
        put_sample(later[k], pid, number, registers.rip, &registers, memory);
      }
    }
  }
  return kill(pid, SIGKILL);
}
