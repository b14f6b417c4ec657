// A child runs a loop that its parent generated and named. The child "names" it too, is "silent",
// or "execs" a program that has other code at that address. Prints the perf maps' paths.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static int write_map(const char* address, const char* name) {
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  if (map == NULL) return 1;
  fprintf(map, "%s 5 %s\n", address, name);
  dprintf(STDOUT_FILENO, "%s\n", path);
  return fclose(map);
}

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  if (strncmp(argv[1], "0x", 2) == 0) return write_map(argv[1], "in_next_program");
  static const unsigned char kLoop[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};  // 1: dec %edi; jnz 1b; ret
  void* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, kLoop, sizeof kLoop);
  char address[32];
  snprintf(address, sizeof address, "%p", code);
  if (write_map(address, "in_parent") != 0) return 1;
  if (fork() != 0) return wait(NULL) < 0;

  for (const double until = cpu_ms() + 200; cpu_ms() < until;) ((void (*)(int))code)(1000000);
  if (strcmp(argv[1], "execs") == 0) return execl(argv[0], argv[0], address, NULL);
  return strcmp(argv[1], "names") == 0 ? write_map(address, "in_child") : 0;
}
