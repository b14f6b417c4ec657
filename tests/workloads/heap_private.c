// Uses jemalloc's own calls, and keeps nothing.
#include <stdlib.h>

void* mallocx(size_t size, int flags);
void* rallocx(void* block, size_t size, int flags);
void sdallocx(void* block, size_t size, int flags);

void use_private_calls(int is_behind_malloc) {
  for (int i = 0; i < 100; i++) {
    void* block = is_behind_malloc ? malloc(1000) : mallocx(1000, 0);
    sdallocx(rallocx(block, 90000, 0), 90000, 0);
  }
}
