// Spends its time in the C library: argv[1] is "copy" or "clock".
#include <string.h>

#include "burn.h"

int main(int argc, char** argv) {
  static char buffer[1 << 16];
  volatile size_t size = sizeof buffer - 64;
  struct timespec now;
  for (const double until = cpu_ms() + 300; argc > 1 && cpu_ms() < until;) {
    for (int i = 0; i < 2000; ++i) {
      if (argv[1][1] == 'l') {
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
      } else {
        memmove(buffer + 1, buffer, size >> i % 12);
        buffer[0] = (char)(strlen(buffer + 1) + 1);
      }
    }
  }
  return 0;
}
