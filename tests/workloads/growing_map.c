// Writes a perf map of 7.5 MB. Then it keeps running new generated code, and adds a line for each.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

int main(void) {
  static const unsigned char kLoop[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};  // 1: dec %edi; jnz 1b; ret
  enum { kFunctions = 4096, kSize = 64 };
  char* code = mmap(NULL, (size_t)kFunctions * kSize, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  if (map == NULL) return 1;
  for (unsigned long i = 1; i <= 150000; ++i)
    fprintf(map, "%lx 40 a_function_that_is_never_run_%010lu\n", i * kSize, i);
  for (size_t i = 0; i < kFunctions; ++i) {
    char* function = code + i * kSize;
    memcpy(function, kLoop, sizeof kLoop);
    fprintf(map, "%lx %x generated_%zu\n", (unsigned long)function, kSize, i);
    fflush(map);
    for (const double until = cpu_ms() + 4; cpu_ms() < until;) ((void (*)(int))function)(100000);
    usleep(100000);
  }
  return 0;
}
