// Makes argv[1] calls of getppid, sleeps as often, and starts a child that takes 5,000 page faults.
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  for (int left = argc > 1 ? atoi(argv[1]) : 0; left > 0; --left) {
    getppid();
    usleep(300);
  }
  if (fork() != 0) return wait(NULL) < 0;
  char* page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < 5000; ++i) {
    *(volatile char*)page = 1;
    madvise(page, 1, MADV_DONTNEED);
  }
  return 0;
}
