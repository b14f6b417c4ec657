// Inlined into several functions of shapes.c.
static inline __attribute__((always_inline)) long mix(long value) {
  return value * 31 + (value >> 7);  // line:mix
}
