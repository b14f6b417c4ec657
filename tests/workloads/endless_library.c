volatile unsigned long turns;

void spin_for_ever(void) {
  for (;;) ++turns;  // line:loop
}
