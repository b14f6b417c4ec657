// Two levels of inlining, with all of the time in the innermost function.
#include "burn.h"

static inline __attribute__((always_inline)) void innermost(double ms) {
  BURN(ms) {}  // line:innermost
}

static inline __attribute__((always_inline)) void middle(double ms) {
  innermost(ms);  // line:middle
}

__attribute__((noinline)) void outer(double ms) {
  middle(ms);  // line:outer
}

int main(int argc, char** argv) {
  outer(argv[0] != 0 ? 150 * argc : 0);
  return 0;
}
