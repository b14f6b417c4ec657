// Lives for about half a millisecond: less than one sampling period.
#include "burn.h"

SEPARATE void brief_work(void) {
  for (const double until = cpu_ms() + 0.35; cpu_ms() < until;) {
    for (volatile int turn = 0; turn < 10000; turn = turn + 1) {
    }
  }
}

int main(void) {
  brief_work();
  return 0;
}
