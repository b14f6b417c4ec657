// Blocks above 1 KiB bypass glibc's per-thread cache, so the time goes to _int_malloc.
#include <stdlib.h>

#include "burn.h"

enum { kBlocks = 4096 };

int main(void) {
  static void* blocks[kBlocks];
  unsigned state = 1;
  for (const double until = cpu_ms() + 700; cpu_ms() < until;) {
    for (int i = 0; i < 10000; ++i) {
      state = state * 1103515245U + 12345U;
      void** block = &blocks[(state >> 8) % kBlocks];
      free(*block);
      *block = malloc(1100 + (state >> 16) % 8000);
    }
  }
  return 0;
}
