// Spends its time in vfork, whose return address is in a register, with a secret on its stack.
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

SEPARATE void spawn(void) {
  if (vfork() == 0) _exit(0);
  wait(NULL);
}

int main(void) {
  char secret[256];
  for (unsigned i = 0; i < sizeof secret; ++i) secret[i] = (char)('A' + i % 7 * 3);
  for (const double until = cpu_ms() + 200; cpu_ms() < until;) spawn();
  return write(1, secret, 32) < 0;
}
