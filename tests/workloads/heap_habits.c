// Five ways to use memory, for argv[1] tenths of a second: a leak, a cache that fills once, a brief
// peak, churn, and a table that is held until exit. It prints the bytes that each asked for.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kCacheBlocks = 6000, kPeakBlocks = 3000, kTableBlocks = 2000 };
static void* volatile sink;
static void* volatile cache[kCacheBlocks];
static void* volatile peak[kPeakBlocks];
static void* volatile table[kTableBlocks];
static long leaked, cached, peaked, churned, held;

__attribute__((noinline)) static void leak(void) {
  for (int i = 0; i < 200; i++) {
    sink = malloc(1000);  // line:leak
    leaked += 1000;
  }
}

__attribute__((noinline)) static void look_up(int key) {
  if (cache[key] != NULL) return;
  cache[key] = malloc(16000);  // line:cache
  cached += 16000;
}

__attribute__((noinline)) static void spike(void) {
  for (int i = 0; i < kPeakBlocks; i++) {
    peak[i] = calloc(100, 1000);  // line:peak
    peaked += 100000;
  }
  for (int i = 0; i < kPeakBlocks; i++) free(peak[i]);
}

__attribute__((noinline)) static void churn(void) {
  for (int i = 0; i < 5000; i++) {
    sink = malloc(400);  // line:churn
    free(sink);
    churned += 400;
  }
}

__attribute__((noinline)) static void load_table(void) {
  for (int i = 0; i < kTableBlocks; i++) {
    table[i] = malloc(20000);  // line:table
    held += 20000;
  }
}

int main(int argc, char** argv) {
  const int steps = 10 * atoi(argv[1]);
  const int leaks = argc < 3;
  load_table();
  for (int step = 0; step < steps; step++) {
    if (leaks) leak();
    for (int i = 0; i < 100; i++) look_up((step * 100 + i) % kCacheBlocks);
    if (step == 100) spike();
    churn();
    usleep(10000);
  }
  printf("%ld %ld %ld %ld %ld\n", leaked, cached, peaked, churned, held);
}
