// Sums with CUB on streams that are destroyed while they still have work. Each reuses the memory
// of the last, as the limit leaves room for no more, and often its handle.
#include <cub/device/device_reduce.cuh>
#include <cudamem.hpp>

#include "expect.h"

// The earlier rounds are the slower ones, so a round that did not wait would end before the last.
__global__ void fill_late(int* values, int count, int value, long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {
  }
  for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] = value;
}

int main() {
  constexpr int rounds = 6, count = 300'000;
  cudamem_allocator* pool;
  cudamem_options options = {sizeof options};
  options.size_limit = 2 << 20;
  MUST(cudamem_create(0, &options, &pool));
  int* sums;
  MUST(cudaMallocHost(&sums, rounds * sizeof(int)));
  cudaEvent_t done[rounds];

  for (int round = 0; round < rounds; round++) {
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cudamem::block memory = cudamem::allocate(pool, count * sizeof(int), stream);
    int* values = static_cast<int*>(memory.get());
    fill_late<<<1, 256, 0, stream>>>(values, count, round, (rounds - round) * 10'000'000LL);
    MUST(cudamem::with_scratch(pool, stream, [&](void* scratch, size_t& bytes) {
      return cub::DeviceReduce::Sum(scratch, bytes, values, sums + round, count, stream);
    }));
    MUST(cudaEventCreate(&done[round]));
    MUST(cudaEventRecord(done[round], stream));
    printf("round %d: stream %p, memory %p\n", round, static_cast<void*>(stream), memory.get());
    MUST(cudaStreamDestroy(stream));
  }

  MUST(cudaDeviceSynchronize());
  for (int round = 0; round < rounds; round++) {
    float gap = 0;
    if (round) MUST(cudaEventElapsedTime(&gap, done[round - 1], done[round]));
    printf("round %d: sum %d, %.1f ms after the last\n", round, sums[round], gap);
    EXPECT(sums[round] == round * count && gap >= 0);
  }
  EXPECT(cudamem::statistics(pool).peak_held < 2 * count * sizeof(int));
  MUST(cudamem_destroy(pool));
  MUST(cudaFreeHost(sums));
}
