// Preloaded. After $WRITES_LEFT calls of pwrite, the disk is full; or, with $THEN_DIE set, the
// process is killed.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite64(int fd, const void* bytes, size_t size, off64_t offset) {
  static long writes;
  const char* left = getenv("WRITES_LEFT");
  if (left == NULL || writes++ < atol(left)) return syscall(SYS_pwrite64, fd, bytes, size, offset);
  if (getenv("THEN_DIE") != NULL) raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}
