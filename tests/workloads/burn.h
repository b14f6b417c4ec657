#pragma once

#include <time.h>

// This thread's CPU time, in milliseconds.
static inline double cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// Spends CPU time on the line where it is written. Going by the clock rather than by a count
// makes the right answer the same on every machine.
#define BURN(ms)                                          \
  for (double until = cpu_ms() + (ms); cpu_ms() < until;) \
    for (volatile int turn = 0; turn < 100000; turn = turn + 1)

#ifdef __clang__
#define SEPARATE __attribute__((noinline))
#else
#define SEPARATE __attribute__((noipa))
#endif
