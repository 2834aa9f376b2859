// What the backend's files share: PyTorch's names, and errors of the C library as its exceptions.
#pragma once

#include "internal.h"

#include <c10/cuda/CUDACachingAllocator.h>
#include <torch/version.h>

// PyTorch's allocator interface changes in most versions.
#define TORCH_SINCE(minor) (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= (minor))
#if !TORCH_SINCE(8)
#error "the backend needs PyTorch 2.8 or later"
#endif

namespace cudamem::backend {

namespace caching = c10::cuda::CUDACachingAllocator;
using c10::DeviceIndex;
using c10::cuda::MempoolId_t;
using caching::RecordContext;
using caching::TraceEntry;

/// A stack trace. Gathering one may take Python's lock, so no lock of ours is held meanwhile.
using Context = std::shared_ptr<c10::GatheredContext>;

constexpr MempoolId_t kNoPool{0, 0};

inline internal::PoolId to_c(MempoolId_t pool) { return {pool.first, pool.second}; }
inline MempoolId_t from_c(internal::PoolId pool) { return {pool.first, pool.second}; }

inline void check(cudamem_status status) {
  TORCH_CHECK(status == CUDAMEM_STATUS_OK, "cudamem: ", cudamem_last_error());
}

/// For calls that PyTorch makes in destructors, also in a forked child and at exit.
inline void check_quietly(cudamem_status status) {
  if (status != CUDAMEM_STATUS_OK && status != CUDAMEM_STATUS_PROCESS_GONE) {
    TORCH_WARN("cudamem: ", cudamem_last_error());
  }
}

}  // namespace cudamem::backend
