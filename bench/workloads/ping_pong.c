// Two processes pass a byte back and forth through pipes argv[1] times, and print the seconds.
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  int there[2], back[2];
  char byte = 0;
  if (argc < 2 || pipe(there) || pipe(back)) return 2;
  const int is_child = fork() == 0;
  const double start = seconds();
  for (int left = atoi(argv[1]); left > 0; --left) {
    if (is_child ? read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1
                 : write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
      return 1;
  }
  if (!is_child) printf("%f\n", seconds() - start);
  return !is_child && wait(NULL) < 0;
}
