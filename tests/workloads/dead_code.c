// With --gc-sections, `dropped` keeps debug information at address 0 that reaches over `kept`.
volatile int sink;

#define TEN(x) x x x x x x x x x x
static inline __attribute__((always_inline)) void step(void) { sink = sink * 3 + 1; }

void dropped(void) { TEN(TEN(TEN(step(); step();))) }

__attribute__((noinline)) void kept(void) { TEN(TEN(sink = 5;)) }  // line:kept

int main(void) {
  kept();
  return 0;
}
