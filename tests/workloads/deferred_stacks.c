// Records a command into perf.data as `perf record --call-graph fp,defer` does, for machines whose
// perf is older than their kernel. Fails unless the kernel deferred some stacks.
// Usage: deferred_stacks COMMAND...
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kRing = 512 << 10, kAttributeRecord = 64, kDeferredRecord = 22 };

int main(int argc, char** argv) {
  struct perf_event_attr attr = {
      .type = PERF_TYPE_SOFTWARE,
      .size = sizeof attr,
      .sample_period = 1000000,
      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
      .disabled = 1,
      .exclude_kernel = 1,
      .exclude_callchain_kernel = 1,
      .mmap = 1,
      .enable_on_exec = 1,
      .sample_id_all = 1};
  ((uint64_t*)&attr.read_format)[1] |= 3ULL << 38;  // defer_callchain and defer_output
  int gate[2];
  if (argc < 2 || pipe(gate) != 0) return 2;
  const int pid = fork();
  if (pid == 0) {
    char go;
    close(gate[1]);
    if (read(gate[0], &go, 1) == 1) execv(argv[1], argv + 1);
    _exit(1);
  }
  const int event = syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0);
  const size_t size = sysconf(_SC_PAGESIZE) + kRing;
  struct perf_event_mmap_page* ring = mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
  if (ring == MAP_FAILED || write(gate[1], "", 1) != 1) return 1;
  waitpid(pid, 0, 0);

  const char* records = (const char*)ring + ring->data_offset;
  const struct perf_event_header header = {kAttributeRecord, 0, sizeof header + sizeof attr};
  FILE* file = fopen("perf.data", "w");
  fwrite("PERFILE2\20\0\0\0\0\0\0\0", 16, 1, file);
  fwrite(&header, sizeof header, 1, file);
  fwrite(&attr, sizeof attr, 1, file);
  fwrite(records, ring->data_head, 1, file);
  for (uint64_t at = 0; at < ring->data_head;) {
    const struct perf_event_header* record = (const void*)(records + at);
    if (record->type == kDeferredRecord) return 0;
    at += record->size;
  }
  return 1;
}
