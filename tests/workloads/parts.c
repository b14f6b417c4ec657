// Built twice, with -DUNIT=one and -DUNIT=two, into one program.
#include <stdlib.h>
#include <string.h>

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

// Each unit has its own, with a cold part.
__attribute__((noipa)) static int helper(int n) {
  if (rand() == n) abort();
  return n * 3 + rand();
}

// The compiler keeps only a specialised copy of this.
__attribute__((noinline)) static int JOIN(scaled_, UNIT)(const int* value, int factor) {
  return *value * factor + rand();
}

int JOIN(entry_, UNIT)(const char* text) {
  const int size = (int)strlen(text);
  return helper(size) + JOIN(scaled_, UNIT)(&size, 7);
}

int JOIN(twin_, UNIT)(int n) { return n * n + 41; }
