// Ways in which processes and their mappings change; argv[1] picks one.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

SEPARATE void in_parent(void) {
  BURN(200) {}
}
SEPARATE void in_child(void) {
  BURN(200) {}
}

SEPARATE void* in_thread(void* name) {
  prctl(PR_SET_NAME, name);
  BURN(atof(getenv("THREAD_MS"))) {}
  return NULL;
}

// A section of its own, so that it can be swapped while the rest of the program runs.
__attribute__((section("hot_text"), aligned(4096))) SEPARATE void on_moved_pages(double ms) {
  BURN(ms) {}
}
__attribute__((section("hot_text_end"), aligned(4096))) SEPARATE void after_hot_text(void) {}

static int fork_and_rename(void) {
  if (fork() == 0) {
    prctl(PR_SET_NAME, "renamed");
    in_child();
    return 0;
  }
  in_parent();
  return wait(NULL) < 0;
}

static int start_threads(int count) {
  static char names[2][8] = {"first", "second"};
  for (int i = 0; i < count; ++i) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, names[i % 2]);
  }
  pthread_exit(NULL);
}

static int load_in_turn(char** libraries) {
  for (; *libraries != NULL; libraries += 2) {
    void* library = dlopen(libraries[0], RTLD_NOW);
    void (*function)(double) = (void (*)(double))dlsym(library, libraries[1]);
    printf("%p\n", (void*)function);
    function(200);
    dlclose(library);
  }
  return 0;
}

static int run_from_memory(char** command) {
  const int memory = memfd_create("in memory", 0);
  sendfile(memory, open(command[0], O_RDONLY), NULL, 1 << 30);
  return fexecve(memory, command, environ);
}

// What huge-page helpers do: the same bytes at the same address, in anonymous memory.
static int move_text(double ms) {
  static char copy[4096];
  void* page = (void*)on_moved_pages;
  memcpy(copy, page, sizeof copy);
  mmap(page, sizeof copy, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, copy, sizeof copy);
  mprotect(page, sizeof copy, PROT_READ | PROT_EXEC);
  puts("moved");
  fflush(stdout);
  on_moved_pages(ms);
  return 0;
}

static int map_many_times(const char* file) {
  const int fd = open(file, O_RDONLY);
  for (int i = 0; i < 30000; ++i) munmap(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE, fd, 0), 4096);
  return 0;
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "fork") == 0) return fork_and_rename();
  if (argc > 2 && strcmp(argv[1], "threads") == 0) return start_threads(atoi(argv[2]));
  if (argc > 2 && strcmp(argv[1], "dlopen") == 0) return load_in_turn(argv + 2);
  if (argc > 2 && strcmp(argv[1], "memfd") == 0) return run_from_memory(argv + 2);
  if (argc > 2 && strcmp(argv[1], "move") == 0) return move_text(atof(argv[2]));
  if (argc > 1 && strcmp(argv[1], "storm") == 0) return map_many_times(argv[0]);
  return 2;
}
