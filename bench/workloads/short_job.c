// Runs for about three milliseconds.
int main(void) {
  for (volatile int left = 3000000; left > 0; --left) {
  }
  return 0;
}
