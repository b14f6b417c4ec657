// Runs argv[1] turns of a two-instruction loop in one function, and three times that in another.
#include <stdlib.h>

#include "burn.h"

#ifdef __aarch64__
#define LOOP(turns) __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc")
#else
#define LOOP(turns) __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc")
#endif

SEPARATE void quarter(long turns) {
  LOOP(turns);  // line:quarter
}

SEPARATE void three_quarters(long turns) {
  turns *= 3;
  LOOP(turns);  // line:three_quarters
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  quarter(atol(argv[1]));
  three_quarters(atol(argv[1]));
  return 0;
}
