void spin_for_ever(void);

int main(void) {
  spin_for_ever();
  return 0;
}
