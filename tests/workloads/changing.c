// Spends argv[1] and argv[2] milliseconds beneath two functions, argv[3] times over.
#include <stdlib.h>

#include "burn.h"

SEPARATE void delay(double ms) {
  BURN(ms) {}  // line:delay
}

SEPARATE void function_1(double ms) {
  delay(ms);  // line:call_1
}

SEPARATE void function_2(double ms) {
  delay(ms);  // line:call_2
}

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  for (int left = atoi(argv[3]); left > 0; --left) {
    if (atof(argv[1]) > 0) function_1(atof(argv[1]));
    if (atof(argv[2]) > 0) function_2(atof(argv[2]));
  }
  return 0;
}
