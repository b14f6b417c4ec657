// Does what each line of its input says, and then answers: "keep N" allocates N blocks of 10,000
// bytes, "drop N" frees the last N, and "churn N" does both N times.
#include <stdio.h>
#include <stdlib.h>

static void* volatile blocks[1000000];
static int count;

__attribute__((noinline)) static void keep(void) {
  blocks[count] = malloc(10000);  // line:keep
  count++;
}

int main(void) {
  char verb[8];
  for (int times; scanf("%7s %d", verb, &times) == 2; puts("done"), fflush(stdout)) {
    while (times-- > 0) {
      if (verb[0] != 'd') keep();
      if (verb[0] != 'k') free(blocks[--count]);
    }
  }
}
