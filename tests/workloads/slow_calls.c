// Many quick calls from two places, one read that blocks for 300 ms, and one that never returns.
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static int answered[2], silent[2];
static volatile long result;

static void* answer_late(void* unused) {
  usleep(300000);
  result = write(answered[1], "!", 1);
  char byte;
  result = read(silent[0], &byte, 1);  // line:forever
  return unused;
}

__attribute__((noinline)) static void wait_for_answer(void) {
  char byte;
  result = read(answered[0], &byte, 1);  // line:slow
}

__attribute__((noinline)) static void write_often(int sink) {
  result = write(sink, "x", 1);  // line:often
}

__attribute__((noinline)) static void write_seldom(int sink) {
  result = write(sink, "y", 1);  // line:seldom
}

int main(void) {
  const int sink = open("/dev/null", O_WRONLY);
  for (int i = 0; i < 400000; i++) i / 100 % 4 == 0 ? write_seldom(sink) : write_often(sink);
  pthread_t thread;
  result = pipe(answered) + pipe(silent);
  pthread_create(&thread, NULL, answer_late, NULL);
  wait_for_answer();
  usleep(50000);
}
