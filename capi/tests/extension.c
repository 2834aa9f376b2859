/* Stands for a user's own extension, which shares the Python package's pool. */
#include <cudamem.h>

int keep(int bytes) {
  cudamem_allocator *pool;
  void *block;
  return cudamem_shared(0, NULL, &pool) || cudamem_allocate(pool, (size_t)bytes, NULL, &block);
}
