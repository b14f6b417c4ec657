// Loads two builds of plugin.c in turn, at one address, and then execs argv[2] to do the same,
// argv[1] times in all. It prints each address.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

typedef void Entry(void* decoy, double ms);

extern char _start[];

// As a return address, this ends a stack and makes it look whole.
static void* const decoy = _start + 1;

#define CALLER_OF(name)                                 \
  SEPARATE void call_##name(double ms) {                \
    void* volatile room[ROOM];                          \
    void* library = dlopen("./" #name ".so", RTLD_NOW); \
    Entry* entry = (Entry*)dlsym(library, #name);       \
    for (int i = 0; i < ROOM; ++i) room[i] = decoy;     \
    printf(#name " %lx\n", (unsigned long)entry >> 12); \
    entry(decoy, ms);                                   \
    dlclose(library);                                   \
  }

CALLER_OF(alpha)
CALLER_OF(beta)

int main(int argc, char** argv) {
  char left[16];
  if (argc < 3) return 2;
  call_alpha(150);  // long enough for its rules to reach the kernel
  for (int round = 0; round < 30; ++round) {
    call_beta(round % 4);
    call_alpha(round % 3);
  }
  fflush(stdout);
  snprintf(left, sizeof left, "%d", atoi(argv[1]) - 1);
  return atoi(left) > 0 && execl(argv[2], argv[2], left, argv[0], NULL);
}
