// Stays alive in its root, and runs its arguments once for each line of input.
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  char byte = 0;
  while (argc > 1 && write(1, "\n", 1) == 1 && read(0, &byte, 1) == 1) {
    if (fork() == 0) return execv(argv[1], argv + 1);
    wait(NULL);
  }
  return 0;
}
