// The first half of the backend: allocating and freeing, and the figures and history of that.
#pragma once

#include "ledger.h"

#include <c10/core/impl/GPUTrace.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/flat_hash_map.h>
#include <torch/csrc/cuda/CUDAPluggableAllocator.h>

namespace cudamem::backend {

using c10::CachingAllocator::format_size;
using torch::cuda::CUDAPluggableAllocator::CUDAPluggableAllocator;

/// Its base refuses the methods that a later PyTorch adds, so the backend still compiles there.
class Blocks : public CUDAPluggableAllocator {
 public:
  /// `previous` is PyTorch's own allocator, which has no memory.
  explicit Blocks(caching::CUDAAllocator* previous) : CUDAPluggableAllocator(nullptr, nullptr), previous_(previous) {}

  std::string name() override { return "cudamem"; }

  void init(int count) override {
    // It reads PyTorch's settings, and opens other processes' memory for us.
    previous_->init(count);
    std::lock_guard lock(mutex_);
    for (auto index = static_cast<DeviceIndex>(devices_.size()); index < count; ++index) {
      devices_.emplace_back(index, history_).fraction = previous_->name() == "native" ? previous_->getMemoryFraction(index) : 1;
    }
    CUDAPluggableAllocator::init(count);
  }

  c10::DataPtr allocate(size_t size) override {
    auto stream = c10::cuda::getCurrentCUDAStream(c10::cuda::current_device());
    return own(take(size, describe(stream)), stream.device_index());
  }
  void* raw_alloc(size_t size) override {
    return take(size, describe(c10::cuda::getCurrentCUDAStream(c10::cuda::current_device())));
  }
  void* raw_alloc_with_stream(size_t size, cudaStream_t stream) override {
    return take(size, {c10::cuda::current_device(), stream, false});
  }
  c10::DeleterFnPtr raw_deleter() const override { return &delete_block; }

  void raw_delete(void* pointer) override {
    if (!pointer) return;
    Context context = history_.gather(RecordContext::ALL);
    std::unique_lock lock(mutex_);
    auto found = blocks_.find(pointer);
    TORCH_CHECK(found != blocks_.end(), "invalid device pointer: ", pointer);
    Block block = std::move(found->second);
    blocks_.erase(found);
    Ledger& ledger = devices_[block.stream.device].ledger;
    ledger.remove(block, context);
    report(block, -static_cast<int64_t>(block.size), ledger, lock);
    if (const auto* tracer = c10::impl::GPUTrace::get_trace()) {
      (*tracer)->trace_gpu_memory_deallocation(c10::kCUDA, block.address);
    }
    check_quietly(internal::cudamem_internal_free(block.stream.device, to_c(block.pool), pointer));
  }

  using caching::CUDAAllocator::recordStream;
  void recordStream(const c10::DataPtr& data, c10::cuda::CUDAStream stream) override {
    std::unique_lock lock(mutex_);
    auto found = blocks_.find(data.get());
    // Tensors also borrow memory, as from another process.
    if (found == blocks_.end()) return;
    auto [owner, pool] = std::pair(found->second.stream, found->second.pool);
    lock.unlock();
    if (owner.device == stream.device_index() && owner.handle == stream.stream()) return;
    check(internal::cudamem_internal_record_use(owner.device, to_c(pool), data.get(), describe(stream)));
  }

  void emptyCache(MempoolId_t pool) override {
    if (!initialized()) return;
    // A pool's destructor names it.
    (pool == kNoPool ? check : check_quietly)(internal::cudamem_internal_trim(pool != kNoPool));
    if (pool != kNoPool) return;
    Context context = history_.gather(RecordContext::ALL);
    std::lock_guard lock(mutex_);
    for (auto& device : devices_) device.ledger.update(context);
  }

  /// cuDNN chooses no plan whose workspace is larger than this.
  void cacheInfo(DeviceIndex device, size_t* largest) override { *largest = std::max(*largest, capacity(device).room); }

  double getMemoryFraction(DeviceIndex device) override {
    std::lock_guard lock(mutex_);
    return at(device).fraction;
  }
  void setMemoryFraction(double fraction, DeviceIndex device) override {
    check(internal::cudamem_internal_set_fraction(device, fraction));
    std::lock_guard lock(mutex_);
    at(device).fraction = fraction;
  }

  caching::DeviceStats getDeviceStats(DeviceIndex device) override {
    std::lock_guard lock(mutex_);
    at(device).ledger.update();
    return at(device).ledger.stats;
  }
  void resetPeakStats(DeviceIndex device) override {
    std::lock_guard lock(mutex_);
    at(device).ledger.update();
    at(device).ledger.for_each_stat([](auto& stat) { stat.reset_peak(); });
  }
  void resetAccumulatedStats(DeviceIndex device) override {
    std::lock_guard lock(mutex_);
    Ledger& ledger = at(device).ledger;
    ledger.update();
    ledger.for_each_stat([](auto& stat) { stat.reset_accumulated(); });
    ledger.stats.num_ooms = ledger.stats.num_alloc_retries = 0;
    ledger.stats.num_device_alloc = ledger.stats.num_device_free = 0;
  }

#if TORCH_SINCE(11)
  caching::SnapshotInfo snapshot(MempoolId_t pool, bool with_history) override {
#else
  caching::SnapshotInfo snapshot(MempoolId_t pool) override {
    bool with_history = true;
#endif
    // It has PyTorch's settings, and no memory.
    caching::SnapshotInfo snapshot = previous_->name() == "native" ? previous_->snapshot() : caching::SnapshotInfo{};
    std::lock_guard lock(mutex_);
    std::vector<std::map<uintptr_t, const Block*>> sorted(devices_.size());
    for (const auto& [pointer, block] : blocks_) sorted[block.stream.device][block.address] = &block;
    snapshot.device_traces.assign(devices_.size(), {});
    for (DeviceIndex index = 0; index < static_cast<int>(devices_.size()); ++index) {
      Ledger& ledger = devices_[index].ledger;
      ledger.describe(pool, sorted[index], snapshot.segments);
      if (ledger.reserved()) history_.add(TraceEntry::SNAPSHOT, index, 0, ledger.allocated(), nullptr, pool, nullptr);
    }
    if (with_history) history_.copy_to(snapshot);
    return snapshot;
  }

#if TORCH_SINCE(11)
  void recordHistory(bool enabled, caching::CreateContextFn gatherer, size_t most, RecordContext when, bool clears,
                     const std::vector<std::string>& names) override {
    std::vector<TraceEntry::Action> skipped;
    for (const auto& name : names) skipped.push_back(c10::CachingDeviceAllocator::parseTraceEntryAction(name));
#else
  void recordHistory(bool enabled, caching::CreateContextFn gatherer, size_t most, RecordContext when,
                     bool clears) override {
    std::vector<TraceEntry::Action> skipped;
#endif
    std::lock_guard lock(mutex_);
    for (auto& device : devices_) device.ledger.refresh();
    history_.configure(enabled, gatherer, most, when, clears, std::move(skipped));
  }
  bool isHistoryEnabled() override { return history_.is_on(); }
  void recordAnnotation(const std::vector<std::pair<std::string, std::string>>& pairs) override {
    if (!history_.is_on()) return;
    DeviceIndex device = c10::cuda::current_device();
    std::lock_guard lock(mutex_);
    history_.annotate(device, pairs);
  }
  void pushCompileContext(std::string& label) override { History::compile_contexts.push_back(label); }
  void popCompileContext() override {
    if (!History::compile_contexts.empty()) History::compile_contexts.pop_back();
  }
#if TORCH_SINCE(10)
  void setUserMetadata(const std::string& metadata) override { History::user_metadata = metadata; }
  std::string getUserMetadata() override { return History::user_metadata; }
  std::vector<caching::StreamSegmentSize> getExpandableSegmentSizes(DeviceIndex) override { return {}; }
#endif
#if TORCH_SINCE(12)
  Context getContextForPointer(const void* pointer) override {
    std::lock_guard lock(mutex_);
    auto found = blocks_.find(const_cast<void*>(pointer));
    return found == blocks_.end() ? nullptr : found->second.context;
  }
  /// The pool never refuses a request ahead of running out, which is what these are told of.
  void attachOomRejectionObserver(caching::OomRejectionObserver) override {}
#endif
#if TORCH_SINCE(14)
  bool supportsUserMetadata() override { return true; }
#endif

  void attachAllocatorTraceTracker(caching::AllocatorTraceTracker tracker) override {
    std::lock_guard lock(mutex_);
    for (auto& device : devices_) device.ledger.refresh();
    history_.follow(std::move(tracker));
  }
  void attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) override {
    std::lock_guard lock(mutex_);
    observers_.push_back(std::move(observer));
  }

 protected:
  /// Sends the allocations on the streams that `filter` accepts to `pool`.
  struct Route {
    MempoolId_t pool;
    std::function<bool(cudaStream_t)> filter;
  };

  struct Device {
    Device(DeviceIndex index, History& history) : ledger(index, history) {}

    Ledger ledger;
    /// The innermost is last.
    std::vector<Route> routes;
    double fraction = 1;
    bool has_allocated = false;
  };

  Device& at(int device) {
    TORCH_CHECK(device >= 0 && device < static_cast<int>(devices_.size()), "Invalid device argument ", device,
                ": did you call init?");
    return devices_[device];
  }

  static c10::DataPtr own(void* pointer, DeviceIndex device) {
    return {pointer, pointer, &delete_block, c10::Device(c10::kCUDA, device)};
  }

  /// Lists a block that has just been allocated.
  void enter(Block block) {
    std::unique_lock lock(mutex_);
    Ledger& ledger = devices_[block.stream.device].ledger;
    blocks_.emplace(reinterpret_cast<void*>(block.address), block);
    ledger.add(block);
    report(block, block.size, ledger, lock);
    if (const auto* tracer = c10::impl::GPUTrace::get_trace()) {
      (*tracer)->trace_gpu_memory_allocation(c10::kCUDA, block.address);
    }
  }

  caching::CUDAAllocator* previous_;
  /// It is never held while the C library gets or releases memory.
  std::mutex mutex_;
  std::deque<Device> devices_;
  ska::flat_hash_map<void*, Block> blocks_;

 private:
  /// PyTorch's own allocator rounds sizes like this, and programs count on its figures.
  static constexpr size_t kUnit = 512;
  static constexpr size_t kLargest = size_t{1} << 60;

  static void delete_block(void* pointer) { caching::get()->raw_delete(pointer); }

  /// PyTorch never destroys a stream of its own. An external one has its handle for an id.
  static internal::HostStream describe(c10::cuda::CUDAStream stream) {
    cudaStream_t handle = stream.stream();
    return {stream.device_index(), handle, !handle || reinterpret_cast<c10::StreamId>(handle) != stream.id()};
  }

  static internal::Capacity capacity(DeviceIndex device) {
    internal::Capacity capacity;
    check(internal::cudamem_internal_capacity(device, &capacity));
    return capacity;
  }

  /// Tells the profiler, after releasing `lock`.
  static void report(const Block& block, int64_t change, const Ledger& ledger, std::unique_lock<std::mutex>& lock) {
    auto [allocated, reserved] = std::pair(ledger.allocated(), ledger.reserved());
    lock.unlock();
    c10::reportMemoryUsageToProfiler(reinterpret_cast<void*>(block.address), change, allocated, reserved,
                                     c10::Device(c10::kCUDA, block.stream.device));
  }

  void* take(size_t requested, internal::HostStream stream) {
    if (requested == 0) return nullptr;
    TORCH_CHECK_WITH(OutOfMemoryError, requested < kLargest, "CUDA out of memory. Tried to allocate more than 1EB memory.");
    size_t size = (requested + kUnit - 1) / kUnit * kUnit;
    Context context = history_.gather(RecordContext::STATE);
    internal::PoolId pool = to_c(prepare(stream));
    void* pointer;
    cudamem_status status = internal::cudamem_internal_allocate(stream, &size, &pool, &pointer);
    if (status == CUDAMEM_STATUS_OUT_OF_MEMORY) {
      make_room(stream.device);
      status = internal::cudamem_internal_allocate(stream, &size, &pool, &pointer);
    }
    if (status == CUDAMEM_STATUS_OUT_OF_MEMORY) refuse(size, stream, from_c(pool), context);
    check(status);
    enter({reinterpret_cast<uintptr_t>(pointer), size, requested, stream, from_c(pool), std::move(context)});
    return pointer;
  }

  /// Readies the thread and the device for an allocation, and gives its pool.
  MempoolId_t prepare(internal::HostStream stream) {
    // Programs allocate a tensor to make the context current, as `cudaMalloc` does.
    static thread_local bool has_context = false;
    if (!std::exchange(has_context, true)) C10_CUDA_CHECK(cudaSetDevice(stream.device));
    std::unique_lock lock(mutex_);
    Device& device = at(stream.device);
    // A fraction from PyTorch's settings is applied late, so that unused GPUs get no context.
    if (!device.has_allocated && device.fraction < 1) {
      double fraction = device.fraction;
      lock.unlock();
      check(internal::cudamem_internal_set_fraction(stream.device, fraction));
      lock.lock();
    }
    device.has_allocated = true;
    for (auto route = device.routes.rbegin(); route != device.routes.rend(); ++route) {
      if (route->filter(stream.handle)) return route->pool;
    }
    return kNoPool;
  }

  /// Has PyTorch free what it can, such as tensors that other processes have let go of.
  void make_room(int device) {
    auto* registry = c10::FreeCudaMemoryCallbacksRegistry();
    for (const auto& key : registry->Keys()) registry->Create(key)->Execute();
    std::lock_guard lock(mutex_);
    ++devices_[device].ledger.stats.num_alloc_retries;
  }

  [[noreturn]] void refuse(size_t size, internal::HostStream stream, MempoolId_t pool, const Context& context) {
    std::string reason = cudamem_last_error();
    auto device = static_cast<DeviceIndex>(stream.device);
    internal::Capacity now = capacity(device);
    std::unique_lock lock(mutex_);
    Ledger& ledger = devices_[device].ledger;
    ledger.update(context);
    ++ledger.stats.num_ooms;
    history_.add(TraceEntry::OOM, device, now.free, size, stream.handle, pool, context);
    auto [allocated, reserved, observers] = std::tuple(ledger.allocated(), ledger.reserved(), observers_);
    lock.unlock();
    c10::reportOutOfMemoryToProfiler(size, allocated, reserved, c10::Device(c10::kCUDA, device));
    for (const auto& observer : observers) observer(device, size, now.limit, now.free);
    // Trainers look for the first words, and tools read the size that follows them.
    C10_THROW_ERROR(OutOfMemoryError,
                    c10::str("CUDA out of memory. Tried to allocate ", format_size(size), ". GPU ", stream.device,
                             " has a total capacity of ", format_size(now.total), " of which ", format_size(now.free),
                             " is free, and ", format_size(now.limit), " allowed. PyTorch has ", format_size(allocated),
                             " of the ", format_size(reserved), " that the pool holds. cudamem: ", reason));
  }

  History history_;
  std::vector<caching::OutOfMemoryObserver> observers_;
};

}  // namespace cudamem::backend
