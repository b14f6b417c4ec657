// Leaks through a wrapper of malloc, at five depths of a recursion, for a second and a half.
#include <stdlib.h>
#include <unistd.h>

static void* volatile sink;

__attribute__((noinline)) static void* xmalloc(size_t size) {
  void* block = malloc(size);
  if (block == NULL) abort();
  return block;
}

__attribute__((noinline)) static void visit(int depth) {
  sink = xmalloc(1000);  // line:leak
  if (depth > 1) visit(depth - 1);
  sink = NULL;
}

int main(void) {
  for (int step = 0; step < 150; step++) {
    visit(5);
    usleep(10000);
  }
}
