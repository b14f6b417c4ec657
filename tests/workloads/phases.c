// Runs phase_a for argv[1] milliseconds on the clock, and then phase_b in a thread of its own.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>

#include "burn.h"

static double length;

static double wall_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

SEPARATE void phase_a(void) {
  for (const double until = wall_ms() + length; wall_ms() < until;) {
    BURN(10) {}  // line:phase_a
  }
}

SEPARATE void* phase_b(void* unused) {
  pthread_setname_np(pthread_self(), "second phase");
  for (const double until = wall_ms() + length; wall_ms() < until;) {
    BURN(10) {}  // line:phase_b
  }
  return unused;
}

int main(int argc, char** argv) {
  pthread_t thread;
  length = argc > 1 ? atof(argv[1]) : 3000;
  phase_a();
  return pthread_create(&thread, NULL, phase_b, NULL) || pthread_join(thread, NULL);
}
