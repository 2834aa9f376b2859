// PyTorch's allocator interface over the C library. `_torch.py` compiles it against the installed PyTorch.
//
// It keeps only what PyTorch asks about: the blocks, the figures and the history. Where memory comes from,
// and when it is reused, is decided in Rust. This half adds private pools, other GPUs and other processes.

#include "blocks.h"

namespace cudamem::backend {
namespace {

/// The blocks that a pool had in use, to which `torch.compile` returns before it records another graph.
struct Checkpoint : caching::AllocatorState {
  MempoolId_t pool;
  std::vector<Block> blocks;
};

cudamem_allocator* shared(int device) {
  cudamem_allocator* pool;
  check(cudamem_shared(device, nullptr, &pool));
  return pool;
}

/// A `MemPool`'s own allocator.
internal::Upstream upstream_of(caching::CUDAAllocator* allocator) {
  auto allocate = [](void* allocator, size_t size, cudaStream_t stream) -> void* {
    try {
      return static_cast<caching::CUDAAllocator*>(allocator)->raw_alloc_with_stream(size, stream);
    } catch (const std::exception& error) {
      TORCH_WARN("a pool's allocator failed: ", error.what());
      return nullptr;
    }
  };
  auto free = [](void* allocator, void* pointer) {
    try {
      static_cast<caching::CUDAAllocator*>(allocator)->raw_delete(pointer);
    } catch (const std::exception& error) {
      TORCH_WARN("a pool's allocator failed to free: ", error.what());
    }
  };
  return {allocator, allocate, free};
}

class Backend final : public Blocks {
 public:
  using Blocks::Blocks;

  void beginAllocateToPool(DeviceIndex device, MempoolId_t pool, std::function<bool(cudaStream_t)> filter) override {
    {
      std::lock_guard lock(mutex_);
      TORCH_CHECK(route_to(device, pool) == at(device).routes.end(), "beginAllocateToPool: already recording to mempool_id");
    }
    check(internal::cudamem_internal_begin_route(device, to_c(pool)));
    std::lock_guard lock(mutex_);
    at(device).routes.push_back({pool, std::move(filter)});
  }

  void endAllocateToPool(DeviceIndex device, MempoolId_t pool) override {
    std::lock_guard lock(mutex_);
    auto route = route_to(device, pool);
    TORCH_CHECK(route != at(device).routes.end(), "endAllocateToPool: not currently recording to mempool_id");
    at(device).routes.erase(route);
    check(internal::cudamem_internal_end_route(device));
  }

  void releasePool(DeviceIndex device, MempoolId_t pool) override {
    check_quietly(internal::cudamem_internal_release_pool(device, to_c(pool)));
  }

#if TORCH_SINCE(11)
  void createOrIncrefPool(DeviceIndex device, MempoolId_t pool, std::shared_ptr<caching::CUDAAllocator> owned) override {
    caching::CUDAAllocator* allocator = owned.get();
    {
      std::lock_guard lock(mutex_);
      upstreams_.insert(std::move(owned));
    }
#else
  void createOrIncrefPool(DeviceIndex device, MempoolId_t pool, caching::CUDAAllocator* allocator) override {
#endif
    internal::Upstream upstream = upstream_of(allocator);
    check(internal::cudamem_internal_hold_pool(device, to_c(pool), allocator ? &upstream : nullptr));
  }

  int getPoolUseCount(DeviceIndex device, MempoolId_t pool) override {
    size_t count;
    check(internal::cudamem_internal_count_holders(device, to_c(pool), &count));
    return static_cast<int>(count);
  }

#if TORCH_SINCE(11)
  void setUseOnOOM(DeviceIndex device, MempoolId_t pool, bool helps) override {
#else
  void setUseOnOOM(DeviceIndex device, MempoolId_t pool) override {
    bool helps = true;
#endif
    check_quietly(internal::cudamem_internal_set_helps_out(device, to_c(pool), helps));
  }

#if TORCH_SINCE(10)
  void setNoSplit(DeviceIndex device, MempoolId_t pool) override {
    check(internal::cudamem_internal_keep_segments_whole(device, to_c(pool)));
  }
#endif

  bool checkPoolLiveAllocations(DeviceIndex device, MempoolId_t pool, const std::unordered_set<void*>& expected) override {
    std::vector<Block> blocks = blocks_of(device, pool);
    auto is_expected = [&](const Block& block) { return expected.count(reinterpret_cast<void*>(block.address)); };
    return blocks.size() == expected.size() && std::all_of(blocks.begin(), blocks.end(), is_expected);
  }

  std::shared_ptr<caching::AllocatorState> getCheckpointState(DeviceIndex device, MempoolId_t pool) override {
    TORCH_CHECK(getPoolUseCount(device, pool) > 0, "the pool has ended, so it has no state to return to");
    auto checkpoint = std::make_shared<Checkpoint>();
    checkpoint->pool = pool;
    checkpoint->blocks = blocks_of(device, pool);
    return checkpoint;
  }

  caching::CheckpointDelta setCheckpointPoolState(DeviceIndex device, std::shared_ptr<caching::AllocatorState> state) override {
    auto checkpoint = std::dynamic_pointer_cast<Checkpoint>(state);
    TORCH_CHECK(checkpoint, "the state is another allocator's");
    TORCH_CHECK(getPoolUseCount(device, checkpoint->pool) > 0, "the pool has ended, so it cannot return to a state");
    caching::CheckpointDelta delta;
    for (const Block& block : blocks_of(device, checkpoint->pool)) {
      raw_delete(delta.ptrs_freed.emplace_back(reinterpret_cast<void*>(block.address)));
    }
    for (const Block& block : checkpoint->blocks) {
      auto* pointer = reinterpret_cast<void*>(block.address);
      check(internal::cudamem_internal_claim(block.stream, to_c(block.pool), pointer, block.size));
      enter(block);
      delta.dataptrs_allocd.push_back(own(pointer, device));
    }
    return delta;
  }

  /// Mapped memory ignores peer access, so the pool is opened too.
  void enablePeerAccess(DeviceIndex device, DeviceIndex owner) override {
    CUDAPluggableAllocator::enablePeerAccess(device, owner);
    check(cudamem_grant_access(shared(owner), device));
  }

  /// Without peer access, only the copy that names both GPUs can reach mapped memory.
  cudaError_t memcpyAsync(void* to, int to_device, const void* from, int from_device, size_t size, cudaStream_t stream,
                          bool are_peers) override {
    if (are_peers || to_device == from_device) return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
    return cudaMemcpyPeerAsync(to, to_device, from, from_device, size, stream);
  }

  void* getBaseAllocation(void* pointer, size_t* size) override {
    internal::SegmentInfo segment = segment_of(pointer);
    if (size) *size = segment.size;
    return reinterpret_cast<void*>(segment.address);
  }

  /// A bare CUDA handle is one of the forms that PyTorch's own allocator opens, so the receiver needs no cudamem.
  caching::ShareableHandle shareIpcHandle(void* pointer) override {
    internal::SegmentInfo segment = segment_of(pointer);
    TORCH_CHECK(segment.is_from_upstream,
                "cudamem: CUDA IPC cannot send this tensor to another process, as the pool maps its memory. Make or "
                "clone the tensor inside `with cudamem.shareable():`, or send `tensor.cpu()`");
    cudaIpcMemHandle_t handle;
    C10_CUDA_CHECK(cudaIpcGetMemHandle(&handle, reinterpret_cast<void*>(segment.address)));
    auto offset = static_cast<ptrdiff_t>(reinterpret_cast<uintptr_t>(pointer) - segment.address);
    return {offset, std::string(handle.reserved, sizeof handle.reserved)};
  }

  std::shared_ptr<void> getIpcDevPtr(std::string handle) override { return previous_->getIpcDevPtr(std::move(handle)); }

 private:
  std::vector<Route>::iterator route_to(DeviceIndex device, MempoolId_t pool) {
    auto& routes = at(device).routes;
    return std::find_if(routes.begin(), routes.end(), [&](const Route& route) { return route.pool == pool; });
  }

  std::vector<Block> blocks_of(DeviceIndex device, MempoolId_t pool) {
    std::vector<Block> found;
    std::lock_guard lock(mutex_);
    for (const auto& [pointer, block] : blocks_) {
      if (block.pool == pool && block.stream.device == device) found.push_back(block);
    }
    return found;
  }

  internal::SegmentInfo segment_of(void* pointer) {
    std::lock_guard lock(mutex_);
    auto found = blocks_.find(pointer);
    TORCH_CHECK(found != blocks_.end(), "invalid device pointer: ", pointer);
    const auto* segment = devices_[found->second.stream.device].ledger.segment_at(found->second.address);
    TORCH_INTERNAL_ASSERT(segment);
    return *segment;
  }

  /// A pool's segments can outlive the `MemPool` that had their allocator.
  std::unordered_set<std::shared_ptr<caching::CUDAAllocator>> upstreams_;
};

void install() {
  caching::CUDAAllocator* previous = caching::get();
  TORCH_CHECK(!dynamic_cast<CUDAPluggableAllocator*>(previous), "another allocator is plugged into PyTorch already");
  // Importing a library often starts CUDA without allocating, and that does no harm.
  int devices = previous->initialized() ? c10::cuda::device_count() : 0;
  for (DeviceIndex device = 0; device < devices; ++device) {
    TORCH_CHECK(previous->getDeviceStats(device).reserved_bytes[0].current == 0, "PyTorch has allocated on GPU ",
                static_cast<int>(device), " already; call cudamem.use_in_torch() before the first CUDA tensor");
  }
  // Tensors are freed until the process ends, so it is never destroyed.
  auto* backend = new Backend(previous);
  if (devices) backend->init(devices);
  caching::allocator.store(backend);
  // `torch.accelerator` and `torch.Stream` find the allocator here.
  c10::SetAllocator(c10::kCUDA, backend, 1);
}

}  // namespace
}  // namespace cudamem::backend

extern "C" {

/// Makes PyTorch use the backend. Gives null, or why it cannot.
const char* cudamem_backend_install() {
  static std::string reason;
  try {
    cudamem::backend::install();
    return nullptr;
  } catch (const c10::Error& error) {
    reason = error.what_without_backtrace();
  } catch (const std::exception& error) {
    reason = error.what();
  }
  return reason.c_str();
}

/// The allocator of `cudamem.shareable`: CUDA IPC takes only memory from `cudaMalloc`.
void* cudamem_backend_allocate_plainly(size_t size, int device, cudaStream_t) {
  void* pointer;
  if (cudaMalloc(&pointer, size) == cudaSuccess) return pointer;
  (void)cudaGetLastError();
  cudamem::backend::check(cudamem_trim(cudamem::backend::shared(device)));
  C10_CUDA_CHECK(cudaMalloc(&pointer, size));
  return pointer;
}

void cudamem_backend_free_plainly(void* pointer, size_t, int, cudaStream_t) { C10_CUDA_CHECK(cudaFree(pointer)); }
}
