// Runs a loop in anonymous memory, then writes argv[1] as its perf map; %1$lx is the loop's
// address.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

int main(int argc, char** argv) {
  static const unsigned char kLoop[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};  // 1: dec %edi; jnz 1b; ret
  void* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, kLoop, sizeof kLoop);
  for (const double until = cpu_ms() + 200; cpu_ms() < until;) ((void (*)(int))code)(1000000);

  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  if (argc < 2 || map == NULL) return 1;
  fprintf(map, argv[1], (unsigned long)code);
  puts(path);
  return fclose(map);
}
