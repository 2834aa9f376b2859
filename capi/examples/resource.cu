// The pool as a memory resource of CCCL, behind the type-erased reference that RMM and cuDF take.
#define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#include <cudamem_resource.hpp>

#include "expect.h"

#include <cuda_runtime_api.h>

using cuda::mr::device_accessible;

int main() {
  constexpr size_t bytes = 64 << 20;
  cudamem_allocator* pool = cudamem::shared();
  cudamem::memory_resource resource(pool);
  cudaStream_t stream;
  EXPECT(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);

#if CCCL_VERSION >= 3001000
  cuda::mr::resource_ref<device_accessible> any(resource);
  void* memory = any.allocate(stream, bytes, 256);
#else
  cuda::mr::async_resource_ref<device_accessible> any(resource);
  void* memory = any.allocate_async(bytes, 256, stream);
#endif
  EXPECT(cudamem::statistics(pool).used == bytes);
  EXPECT(cudaMemsetAsync(memory, 1, bytes, stream) == cudaSuccess);
  resource.deallocate(stream, memory, bytes);

  // This memory is for any stream, so the fill above is over if it is the same.
  memory = resource.allocate_sync(bytes);
  char last = 0;
  EXPECT(cudaMemset(memory, 2, bytes) == cudaSuccess && cudaStreamSynchronize(stream) == cudaSuccess);
  EXPECT(cudaMemcpy(&last, static_cast<char*>(memory) + bytes - 1, 1, cudaMemcpyDeviceToHost) == cudaSuccess);
  resource.deallocate_sync(memory, bytes);
  EXPECT(last == 2 && cudamem::statistics(pool).used == 0);

  try {
    resource.allocate(stream, bytes, 512);
    EXPECT(!"an alignment of 512 was accepted");
  } catch (const cudamem::error& error) {
    printf("CCCL %d took the pool, and an alignment of 512 gave: %s\n", CCCL_VERSION, error.what());
  }
}
