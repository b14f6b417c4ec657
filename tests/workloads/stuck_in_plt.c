// Outside a PIE, a function's address is its PLT stub. This one's stub is made to jump to itself.
void stuck(void) __attribute__((ifunc("pick")));

static void (*pick(void))(void) { return stuck; }

int main(void) {
  stuck();
  return 0;
}
