// Forks, starts threads and maps code as fast as it can, argv[1] times each.
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void* nothing(void* unused) { return unused; }

int main(int argc, char** argv) {
  const int own = open("/proc/self/exe", O_RDONLY);
  for (int left = argc > 1 ? atoi(argv[1]) : 0; left > 0; --left) {
    pthread_t thread;
    if (fork() == 0) _exit(0);
    if (pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL)) return 1;
    for (int i = 0; i < 10; ++i) munmap(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE, own, 0), 4096);
    wait(NULL);
  }
  return 0;
}
