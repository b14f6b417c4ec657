// Waits for a line of input, takes argv[1] page faults, says so, and waits for the input to end.
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char** argv) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* memory = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char byte = 0;
  if (argc < 2 || write(1, "ready\n", 6) < 0 || read(0, &byte, 1) < 0) return 1;
  for (long left = atol(argv[1]); left > 0; --left) {
    *(volatile char*)memory = 1;
    madvise(memory, page, MADV_DONTNEED);
  }
  return write(1, "done\n", 5) < 0 || read(0, &byte, 1) < 0;
}
