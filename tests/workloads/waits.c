// Threads that wait in known ways; argv[1] picks one.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static volatile int is_held;
static int ends[2];

static double wall_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// Prints how long the statement took, which a busy machine may stretch.
#define TIMED(name, statement)                  \
  do {                                          \
    const double start = wall_ms();             \
    statement;                                  \
    printf("%s %f\n", name, wall_ms() - start); \
    fflush(stdout);                             \
  } while (0)

SEPARATE void* hold(void* microseconds) {
  pthread_setname_np(pthread_self(), "holder");
  pthread_mutex_lock(&mutex);
  is_held = 1;
  usleep((long)microseconds);
  pthread_mutex_unlock(&mutex);
  return NULL;
}

SEPARATE void* idle(void* unused) {
  static pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
  pthread_setname_np(pthread_self(), "pool");
  pthread_mutex_lock(&own);
  pthread_cond_wait(&never, &own);
  return unused;
}

SEPARATE void take_lock(long microseconds) {
  pthread_t holder;
  pthread_create(&holder, NULL, hold, (void*)microseconds);
  while (!is_held) {
  }
  TIMED("take_lock", pthread_mutex_lock(&mutex));  // line:lock
}

SEPARATE void doze(int times) {
  while (times-- > 0) usleep(100);
}

SEPARATE void nap(int times) {
  while (times-- > 0) usleep(500);
}

SEPARATE void read_pipe(void) {
  char byte;
  if (read(ends[0], &byte, 1) < 0) exit(1);
}

SEPARATE void write_through(void) {
  static char block[1 << 20];
  const int file = open("written", O_WRONLY | O_CREAT, 0600);
  for (int i = 0; i < 20; ++i) {
    if (write(file, block, sizeof block) < 0 || fsync(file) != 0) exit(1);
  }
}

static void print_own_statistics(void) {
  char line[100];
  FILE* own = fopen("/proc/thread-self/schedstat", "r");
  if (own != NULL && fgets(line, sizeof line, own) != NULL) printf("%d %s", gettid(), line);
}

SEPARATE void* compete(void* unused) {
  for (int i = 0; i < 10; ++i) {
    BURN(40) {}
    usleep(1000);
  }
  print_own_statistics();
  return unused;
}

// Takes a byte from one pipe, works a little, and passes it on through the other.
SEPARATE void* take_turns(void* pipes) {
  const int* from_and_to = pipes;
  char byte = 0;
  for (int turn = 0; turn < 20000; ++turn) {
    if (read(from_and_to[0], &byte, 1) != 1) exit(1);
    for (volatile int step = 0; step < 10000; ++step) continue;
    if (write(from_and_to[1], &byte, 1) != 1) exit(1);
  }
  print_own_statistics();
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t threads[64];
  if (argc < 2 || pipe(ends) != 0) return 2;
  if (strcmp(argv[1], "lock") == 0) {
    for (int i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, idle, NULL);
    TIMED("doze", doze(500));
    take_lock(argc > 2 ? atol(argv[2]) * 1000 : 1000000);
    TIMED("nap", nap(500));
  } else if (strcmp(argv[1], "causes") == 0) {
    if (fork() == 0) _exit(usleep(200000) || write(ends[1], "", 1) != 1 || usleep(200000));
    read_pipe();
    wait(NULL);
    write_through();
  } else if (strcmp(argv[1], "compete") == 0) {
    for (int i = 0; i < atoi(argv[2]); ++i) pthread_create(&threads[i], NULL, compete, NULL);
    for (int i = 0; i < atoi(argv[2]); ++i) pthread_join(threads[i], NULL);
  } else if (strcmp(argv[1], "turns") == 0) {
    int back[2];
    if (pipe(back) != 0 || write(ends[1], "", 1) != 1) return 2;
    int pipes[2][2] = {{ends[0], back[1]}, {back[0], ends[1]}};
    for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, take_turns, pipes[i]);
    for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
  }
  return 0;
}
