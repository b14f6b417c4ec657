// Stops one thread of another process for a while. Usage: hold_thread TID MILLISECONDS
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int tid = atoi(argv[1]);
  if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0) return 1;
  waitpid(tid, 0, __WALL);
  usleep(1000 * atoi(argv[2]));
  return ptrace(PTRACE_DETACH, tid, 0, 0) != 0;
}
