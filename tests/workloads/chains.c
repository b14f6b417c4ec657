// Call chains that are known in advance; argv[1] picks one. Build with -fno-optimize-sibling-calls.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>

#include "burn.h"

volatile int done;

// A leaf: with frame pointers, GCC gives it no frame of its own.
SEPARATE void leaf(void) {
  for (int turn = 0; turn < 100000; ++turn) __asm__ volatile("");
}

SEPARATE void delay(double ms) {
  for (const double until = cpu_ms() + ms; cpu_ms() < until;) {
    for (int i = 0; i < 10; ++i) leaf();
  }
}

SEPARATE void function_1(void) {
  delay(10);  // line:call_1
}

SEPARATE void function_2(void) {
  delay(30);  // line:call_2
}

SEPARATE int compare(const void* a, const void* b) {
  delay(300);
  return a < b;
}

SEPARATE void handler(int signal) {
  delay(300);
  done = signal;
}

SEPARATE void interrupted(void) {
  while (!done) {
  }
}

SEPARATE void big_frame(void) {
  volatile char room[100000];
  for (unsigned i = 0; i < sizeof room; i += 1000) room[i] = 0;
  delay(300);
}

SEPARATE void sparse_frame(void) {
  volatile char room[22000];
  room[0] = 0;
  delay(300);
  done = room[0];
}

SEPARATE void recurse(int levels) {
  volatile char room[32];
  room[0] = 0;
  levels > 1 ? recurse(levels - 1) : delay(300);
  done = room[0];
}

// Its frame is realigned and of varying size, which GCC describes with DWARF expressions.
SEPARATE void realigned(int size) {
  volatile char varying[size];
  _Alignas(128) volatile char aligned[128];
  varying[0] = aligned[0] = 0;
  delay(300);
  done = varying[0];
}

SEPARATE void interrupt(int flags) {
  const stack_t other = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  const struct itimerval soon = {{0, 0}, {0, 5000}};
  sigaltstack(&other, NULL);
  sigaction(SIGVTALRM, &action, NULL);
  setitimer(ITIMER_VIRTUAL, &soon, NULL);
}

#ifdef __GLIBC__
SEPARATE void coroutine(void) { delay(300); }

SEPARATE void run_coroutine(void) {
  static ucontext_t own, other;
  getcontext(&other);
  other.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  other.uc_link = &own;
  makecontext(&other, coroutine, 0);
  swapcontext(&own, &other);
}
#endif

int main(int argc, char** argv) {
  int pair[2] = {1, 2};
  if (argc < 2) return 2;
  for (int i = 0; strcmp(argv[1], "split") == 0 && i < 20; ++i) {
    function_1();
    function_2();
  }
  if (strcmp(argv[1], "qsort") == 0) qsort(pair, 2, sizeof pair[0], compare);
  if (strcmp(argv[1], "big") == 0) big_frame();
  if (strcmp(argv[1], "sparse") == 0) sparse_frame();
  if (strcmp(argv[1], "realigned") == 0) realigned(argc * 16);
  if (strcmp(argv[1], "recurse") == 0) recurse(atoi(argv[2]));
#ifdef __GLIBC__
  if (strcmp(argv[1], "coroutine") == 0) run_coroutine();
#endif
  if (strcmp(argv[1], "signal") == 0 || strcmp(argv[1], "sigaltstack") == 0) {
    interrupt(strcmp(argv[1], "signal") == 0 ? 0 : SA_ONSTACK);
    interrupted();
  }
  return 0;
}
