// Built twice, with another NAME and ROOM, so that each build's rules are wrong for the other. The
// frames are full of return addresses into a decoy, which a wrong rule would take for the caller.
#include "burn.h"

#define JOIN(first, second) first##second
#define NAMED(first, second) JOIN(first, second)

SEPARATE void NAMED(NAME, _inner)(void* decoy, double ms) {
  void* volatile room[ROOM];
  for (int i = 0; i < ROOM; ++i) room[i] = decoy;
  BURN(ms) {}
}

void NAME(void* decoy, double ms) {
  void* volatile room[80 - ROOM];
  for (int i = 0; i < 80 - ROOM; ++i) room[i] = decoy;
  NAMED(NAME, _inner)(decoy, ms);
}
