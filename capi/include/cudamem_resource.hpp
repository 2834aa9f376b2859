// The pool as a memory resource of CCCL (`cuda::mr`), which is what RMM and cuDF take. It needs C++17.
// Before CCCL 3.1, define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE for the whole program.
#ifndef CUDAMEM_RESOURCE_HPP
#define CUDAMEM_RESOURCE_HPP

#include "cudamem.hpp"

#include <cuda/memory_resource>
#if __has_include(<cuda/stream>)
#include <cuda/stream>
#else
#include <cuda/stream_ref>
#endif

namespace cudamem {

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
inline namespace per_thread_default {
#else
inline namespace legacy_default {
#endif

/// A handle to a pool, which must outlive it. Copies are equal, and free each other's memory.
///
/// An alignment above 256 bytes throws `error`, and running out of memory `out_of_memory`.
class memory_resource {
 public:
  static constexpr std::size_t largest_alignment = 256;

  explicit memory_resource(cudamem_allocator* pool) noexcept : pool_(pool) {}

  /// Memory for the work that is queued on `stream` from now on.
  void* allocate(cuda::stream_ref stream, std::size_t bytes, std::size_t alignment = largest_alignment) {
    check_alignment(alignment);
    return scratch_allocator(pool_, stream.get()).allocate(bytes);
  }

  /// The memory is reused after the work that is queued so far on `stream`, and on the one that allocated it.
  void deallocate(cuda::stream_ref stream, void* memory, std::size_t, std::size_t = largest_alignment) noexcept {
    // If the stream's work cannot be followed, a leak is the lesser harm.
    if (memory && cudamem_record_use(pool_, memory, detail::resolve(stream.get())) == CUDAMEM_STATUS_OK) {
      cudamem_free(pool_, memory);
    }
  }

  /// Memory for any stream. It waits until no earlier work uses that.
  void* allocate_sync(std::size_t bytes, std::size_t alignment = largest_alignment) {
    check_alignment(alignment);
    void* memory;
    check(cudamem_allocate_sync(pool_, bytes, &memory));
    return memory;
  }

  /// All work on the memory must be complete.
  void deallocate_sync(void* memory, std::size_t, std::size_t = largest_alignment) noexcept {
    detail::deleter{pool_}(memory);
  }

#if CCCL_VERSION < 3001000
  // The same four, under the names that they had then.
  void* allocate_async(std::size_t bytes, std::size_t alignment, cuda::stream_ref stream) {
    return allocate(stream, bytes, alignment);
  }
  void deallocate_async(void* memory, std::size_t bytes, std::size_t alignment, cuda::stream_ref stream) noexcept {
    deallocate(stream, memory, bytes, alignment);
  }
  void* allocate(std::size_t bytes, std::size_t alignment) { return allocate_sync(bytes, alignment); }
  void deallocate(void* memory, std::size_t bytes, std::size_t alignment) noexcept {
    deallocate_sync(memory, bytes, alignment);
  }
#endif

  bool operator==(const memory_resource& other) const noexcept { return pool_ == other.pool_; }
  bool operator!=(const memory_resource& other) const noexcept { return pool_ != other.pool_; }

  friend constexpr void get_property(const memory_resource&, cuda::mr::device_accessible) noexcept {}

 private:
  static void check_alignment(std::size_t alignment) {
    if (alignment == 0 || largest_alignment % alignment != 0) {
      throw error(CUDAMEM_STATUS_INVALID_ARGUMENT, "the alignment must be a power of two, and at most 256");
    }
  }

  cudamem_allocator* pool_;
};

}  // inline namespace
}  // namespace cudamem

#endif
