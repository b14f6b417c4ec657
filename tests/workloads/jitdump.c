// A JIT compiler that puts `even` and `odd` at one address in turn, and runs each from a function
// of that name.
//
// Usage: jitdump prompt|buffered|stranger TURNS MILLISECONDS
// With `buffered` its records reach the file only at its exit; `stranger` gives the file away.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
static const unsigned char loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                     0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static uint64_t now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void put_record(FILE* dump, uint32_t id, const uint64_t* words, size_t count,
                       const char* name, size_t code_size) {
  const uint32_t prefix[] = {id, 16 + 8 * count + strlen(name) + 1 + code_size};
  const uint64_t time = now(CLOCK_MONOTONIC);
  fwrite(prefix, sizeof prefix, 1, dump);
  fwrite(&time, sizeof time, 1, dump);
  fwrite(words, sizeof *words, count, dump);
  fwrite(name, strlen(name) + 1, 1, dump);
  fwrite(loop, code_size, 1, dump);
}

static void compile(FILE* dump, void* code, const char* name, uint64_t line) {
  const uint64_t address = (uintptr_t)code;
  memcpy(code, loop, sizeof loop);
  put_record(dump, 2, (uint64_t[]){address, 1, address, line}, 4, "/toy.src", 0);
  put_record(dump, 0, (uint64_t[]){getpid(), address, address, sizeof loop, 0}, 5, name,
             sizeof loop);
}

static inline __attribute__((always_inline)) void run(void* code, uint64_t milliseconds) {
  const uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;
  while (now(CLOCK_THREAD_CPUTIME_ID) < end) ((void (*)(long))code)(500000);
}

__attribute__((noipa)) void run_even(void* code, uint64_t milliseconds) { run(code, milliseconds); }
__attribute__((noipa)) void run_odd(void* code, uint64_t milliseconds) { run(code, milliseconds); }

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  char name[32];
  snprintf(name, sizeof name, "jit-%d.dump", getpid());
  FILE* dump = fopen(name, "w+");
  if (dump == NULL) return 1;
  if (strcmp(argv[1], "stranger") == 0 && fchown(fileno(dump), 64002, 64002) != 0) return 1;
  mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
  fwrite((uint32_t[10]){0x4a695444, 1, 40, 62, 0, getpid()}, 40, 1, dump);
  void* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int turn = 0; turn < atoi(argv[2]); ++turn) {
    compile(dump, code, turn % 2 ? "odd" : "even", 10 + turn % 2);
    if (strcmp(argv[1], "buffered") != 0) fflush(dump);
    (turn % 2 ? run_odd : run_even)(code, atoi(argv[3]));
  }
  return 0;
}
