// Blocks far below, near and far above the distance of 64 KiB, in turn, in each of argv[1]
// children.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void* volatile sink;

#define SIZE(name, bytes, times)                     \
  __attribute__((noinline)) static void name(void) { \
    for (int i = 0; i < (times); i++) {              \
      sink = malloc(bytes);                          \
      free(sink);                                    \
    }                                                \
  }

SIZE(tiny, 8, 4000)
SIZE(small, 300, 100)
SIZE(middling, 60000, 1)
SIZE(large, 1000000, 1)

int main(int argc, char** argv) {
  sink = malloc(1);
  for (int child = 0; child < atoi(argv[1]); child++) {
    if (fork() == 0) {
      for (int round = 0; round < 50; round++) tiny(), small(), middling(), large();
      _exit(0);
    }
    wait(NULL);
  }
}
