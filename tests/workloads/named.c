// Spends argv[1] milliseconds in a function whose name the build chooses with -DNAME.
#include <stdlib.h>

#include "burn.h"

#ifndef NAME
#define NAME work
#endif

SEPARATE void NAME(double ms) {
  BURN(ms) {}  // line:work
}

int main(int argc, char** argv) {
  NAME(argc > 1 ? atof(argv[1]) : 300);
  return 0;
}
