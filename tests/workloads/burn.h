#pragma once

#include <time.h>

// This thread's CPU time, in milliseconds.
static inline double cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// Turns of an empty loop that take a part of the time that is left, on any machine. Reading the
// clock is a system call, slow enough in some virtual machines to take a tenth of the samples.
static inline long turns_before(double until) {
  const double left = until - cpu_ms();
  return left <= 0 ? 0 : left < 10 ? 50000 + (long)(left * 200000) : 2000000;
}

// Spends CPU time on the line where it is written. Going by the clock rather than by a count
// makes the right answer the same on every machine.
#define BURN(ms)                                                              \
  for (double until = cpu_ms() + (ms), turns; (turns = turns_before(until));) \
    for (volatile long turn = (long)turns; turn > 0; turn = turn - 1)

#ifdef __clang__
#define SEPARATE __attribute__((noinline))
#else
#define SEPARATE __attribute__((noipa))
#endif
