// Code of many shapes, for sessions that are made up and never run: inlined from a header and from
// this file, recursive, and with a function and its caller on one line.
#include "shapes.h"

#define CALLED __attribute__((noinline))
static volatile long sink;

static inline __attribute__((always_inline)) long twice(long value) {
  sink = mix(value);
  return mix(sink);
}

CALLED long first(long value) {
  for (int i = 0; i < value; ++i) sink = twice(sink);
  return sink;
}

CALLED long second(long value) {
  sink = mix(value);
  return first(sink) + 1;
}

CALLED long descend(long depth) {
  if (depth > 0) sink = descend(depth - 1);  // line:recursion
  return mix(sink);
}

// clang-format off
CALLED long inner(long n) { return sink * n / 7; } CALLED long outer(long n) { return inner(n) + sink; }
// clang-format on

int main(int argc, char** argv) { return (int)(second(argc) + descend(argc) + outer(!argv)); }
