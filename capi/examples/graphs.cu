// Captures graphs that allocate, and share their temporaries through a pool.
#include <cudamem.hpp>

#include <chrono>

#include "expect.h"

constexpr int most = 2 << 20;

__global__ void add(int* to, const int* from, int count, int value) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) to[i] = (from ? from[i] : 0) + value;
}

// Leaves `3 * value` in `result`. The same code would run eagerly.
void step(cudamem_allocator* allocator, cudaStream_t stream, int count, int value, int* result) {
  cudamem::block last;
  for (int layer = 0; layer < 3; layer++) {
    cudamem::block next = cudamem::allocate(allocator, count * sizeof(int), stream);
    add<<<count / 256, 256, 0, stream>>>((int*)next.get(), (int*)last.get(), count, value);
    last = std::move(next);
  }
  MUST(cudaMemcpyAsync(result, last.get(), sizeof(int), cudaMemcpyDeviceToHost, stream));
}

int main() {
  cudamem_allocator* allocator;
  cudamem_graph_pool* pool;
  cudaStream_t stream;
  int* result;
  MUST(cudamem_create(0, nullptr, &allocator));
  MUST(cudamem_graph_pool_create(allocator, &pool));
  MUST(cudaStreamCreate(&stream));
  MUST(cudaMallocHost(&result, sizeof(int)));

  cudaGraphExec_t graphs[3];
  for (int number = 0; number < 3; number++) {
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    MUST(cudamem_graph_pool_begin(allocator, pool, stream));
    step(allocator, stream, most >> (2 - number), number + 1, result);
    // This one is no part of the graph.
    EXPECT(cudamem::allocate(allocator, 1024, nullptr) != nullptr);
    MUST(cudamem_graph_pool_end(pool));
    cudaGraph_t graph;
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiateWithFlags(&graphs[number], graph, 0));
    MUST(cudaGraphDestroy(graph));
  }
  MUST(cudamem_graph_pool_destroy(pool));
  MUST(cudamem_trim(allocator));
  printf("three graphs hold %zu bytes\n", cudamem::statistics(allocator).held);
  EXPECT(cudamem::statistics(allocator).held == 2 * most * sizeof(int));

  for (int number : {2, 0, 1, 2}) {
    MUST(cudaGraphLaunch(graphs[number], stream));
    MUST(cudaStreamSynchronize(stream));
    EXPECT(*result == 3 * (number + 1));
  }

  // The driver lets go of a graph's memory on a thread of its own.
  for (cudaGraphExec_t graph : graphs) MUST(cudaGraphExecDestroy(graph));
  auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  while (cudamem::statistics(allocator).held) {
    EXPECT(std::chrono::steady_clock::now() < deadline);
    MUST(cudamem_trim(allocator));
  }
  MUST(cudamem_destroy(allocator));
  MUST(cudaStreamDestroy(stream));
  MUST(cudaFreeHost(result));
}
