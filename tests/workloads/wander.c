// Spends argv[1] milliseconds in stacks that never repeat.
#include <stdlib.h>

#include "burn.h"

volatile int sink;

SEPARATE void wander(int levels) {
  if (levels == 0) {
    for (int turn = 0; turn < 5000; ++turn) sink = turn;
  } else if (rand() % 2) {
    wander(levels - 1);
    sink = 1;
  } else {
    sink = 2;
    wander(levels - 1);
    sink = 3;
  }
}

int main(int argc, char** argv) {
  for (const double until = cpu_ms() + (argc > 1 ? atof(argv[1]) : 0); cpu_ms() < until;) {
    for (int i = 0; i < 100; ++i) wander(25);
  }
  return 0;
}
