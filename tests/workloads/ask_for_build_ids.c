// Runs a command while each CPU has an event open that asks for build IDs in its records of
// mappings, as `perf record -a --buildid-mmap` does. Some kernels then mark other events' records.
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char** argv) {
  struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                 .size = sizeof attr,
                                 .config = PERF_COUNT_SW_DUMMY,
                                 .mmap = 1,
                                 .mmap2 = 1};
  ((uint64_t*)&attr.read_format)[1] |= 1ULL << 34;  // build_id
  for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); ++cpu) {
    if (syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0) < 0) return 1;
  }
  return argc != 2 || system(argv[1]) != 0;
}
