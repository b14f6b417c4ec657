// Fills the file argv[1] in small writes, and then waits for the disk in one long fsync.
#include <fcntl.h>
#include <unistd.h>

int main(int argc, char** argv) {
  static char block[4096];
  const int file = open(argv[argc - 1], O_WRONLY | O_CREAT, 0600);
  for (int i = 0; i < 25000; i++) {
    if (write(file, block, sizeof block) < 0) return 1;
  }
  return fsync(file) != 0;  // line:sync
}
