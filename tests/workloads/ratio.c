// Spends a quarter of its time in one function and three quarters in another.
#include <stdlib.h>

#include "burn.h"

SEPARATE void quarter(void) {
  BURN(10) {}  // line:quarter
}

SEPARATE void three_quarters(void) {
  BURN(30) {}  // line:three_quarters
}

int main(int argc, char** argv) {
  for (int left = argc > 1 ? atoi(argv[1]) : 25; left > 0; --left) {
    quarter();
    three_quarters();
  }
  return 0;
}
