// Two functions allocate for two seconds, 2,000,000 and 1,000,000 bytes. All is freed at the end.
#include <stdlib.h>
#include <unistd.h>

enum { kSteps = 200 };
static void* volatile blocks[kSteps][2];

__attribute__((noinline)) static void larger(int step) { blocks[step][0] = malloc(10000); }
__attribute__((noinline)) static void smaller(int step) { blocks[step][1] = malloc(5000); }

int main(void) {
  for (int step = 0; step < kSteps; step++) {
    larger(step);
    smaller(step);
    usleep(10000);
  }
  for (int step = 0; step < kSteps; step++) {
    free(blocks[step][0]);
    free(blocks[step][1]);
  }
}
