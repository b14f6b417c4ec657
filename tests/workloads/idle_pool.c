// A server in small: forty threads that wait for work which never comes, and four that queue at a
// lock.
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) void* wait_for_work(void* unused) {
  pthread_mutex_lock(&queue);
  for (;;) pthread_cond_wait(&has_work, &queue);  // line:idle
  return unused;
}

__attribute__((noinline)) void* update_table(void* unused) {
  for (int i = 0; i < 20; ++i) {
    pthread_mutex_lock(&table);  // line:lock
    usleep(10000);
    pthread_mutex_unlock(&table);
    usleep(100);
  }
  return unused;
}

int main(void) {
  pthread_t thread[4];
  for (int i = 0; i < 40; ++i) pthread_create(&thread[0], 0, wait_for_work, 0);
  for (int i = 0; i < 4; ++i) pthread_create(&thread[i], 0, update_table, 0);
  for (int i = 0; i < 4; ++i) pthread_join(thread[i], 0);
}
