// One device's figures and segments, as `memory_stats` and snapshots give them.
#pragma once

#include "history.h"

namespace cudamem::backend {

/// A block that PyTorch has.
struct Block {
  uintptr_t address;
  size_t size;
  size_t requested;
  internal::HostStream stream;
  MempoolId_t pool;
  Context context;
};

/// The backend's lock guards it.
class Ledger {
 public:
  Ledger(DeviceIndex device, History& history) : device_(device), history_(history) {
    stats.max_split_size = -1;
  }

  caching::DeviceStats stats;

  void add(const Block& block) {
    count(block, [](auto& stat, size_t amount) { stat.increase(amount); });
    note_held();
    // The viewer needs a segment around each block at each step of the history.
    if (history_.wants_events() && (is_stale_ || !has_segment_for(block))) refresh(block.context);
    note(TraceEntry::ALLOC, block, block.context);
  }

  void remove(const Block& block, const Context& context) {
    count(block, [](auto& stat, size_t amount) { stat.decrease(amount); });
    note(TraceEntry::FREE_REQUESTED, block, context ? context : block.context);
    note(TraceEntry::FREE_COMPLETED, block, context ? context : block.context);
  }

  int64_t allocated() const { return stats.allocated_bytes[kAll].current; }
  int64_t reserved() const { return stats.reserved_bytes[kAll].current; }

  /// Catches up with the pool, which other libraries use too.
  void update(const Context& context = nullptr) {
    note_held();
    if (is_stale_) refresh(context);
  }

  /// Calls `change` with each figure that has a peak.
  template <class Change>
  void for_each_stat(Change change) {
    for (auto* array : {&stats.allocation, &stats.segment, &stats.active, &stats.allocated_bytes,
                        &stats.reserved_bytes, &stats.active_bytes, &stats.requested_bytes}) {
      for (auto& stat : *array) change(stat);
    }
  }

  /// Lists the segments again, and tells the history what has changed.
  void refresh(const Context& context = nullptr) {
    Segments now;
    check(internal::cudamem_internal_list_segments(device_, &now, [](void* list, const internal::SegmentInfo* it) {
      (*static_cast<Segments*>(list))[it->address].info = *it;
    }));
    for (auto& [address, segment] : now) {
      auto old = segments_.find(address);
      bool is_known = old != segments_.end() && old->second.pool() == segment.pool();
      segment.number = is_known ? old->second.number : segments_seen_++;
      segment.context = is_known ? old->second.context : context;
    }
    note_missing(segments_, now, TraceEntry::SEGMENT_UNMAP, TraceEntry::SEGMENT_FREE, context);
    note_missing(now, segments_, TraceEntry::SEGMENT_MAP, TraceEntry::SEGMENT_ALLOC, context);
    set(stats.segment, now.size());
    segments_ = std::move(now);
    is_stale_ = false;
  }

  /// The segment that `address` is in, or null.
  const internal::SegmentInfo* segment_at(uintptr_t address) {
    refresh();
    return around(segments_, address, 1);
  }

  /// Adds the segments of `pool`, or with none all, to `list`. `blocks` are this device's, by address.
  void describe(MempoolId_t pool, const std::map<uintptr_t, const Block*>& blocks,
                std::vector<caching::SegmentInfo>& list) {
    note_held();
    refresh();
    for (const auto& [address, segment] : segments_) {
      if (pool != kNoPool && segment.pool() != pool) continue;
      auto& described = list.emplace_back();
      described.device = device_;
      described.address = address;
      described.total_size = segment.info.size;
      described.stream = segment.stream();
      described.is_large = !segment.info.is_small;
      described.is_expandable = segment.pool() == kNoPool;
      described.owner_private_pool_id = segment.pool();
      described.context_when_allocated = segment.context;
#if TORCH_SINCE(11)
      described.registration_counter = segment.number;
#endif
      uintptr_t reached = address, end = address + segment.info.size;
      auto skip_to = [&](uintptr_t next) {
        if (next > reached) described.blocks.emplace_back().size = next - reached;
      };
      for (auto it = blocks.lower_bound(address); it != blocks.end() && it->first < end; ++it) {
        const Block& block = *it->second;
        skip_to(block.address);
        auto& part = described.blocks.emplace_back();
        part.size = block.size;
        part.requested_size = block.requested;
        part.allocated = part.active = true;
        part.context_when_allocated = block.context;
        described.requested_size += block.requested;
        described.active_size = described.allocated_size += block.size;
        reached = block.address + block.size;
      }
      skip_to(end);
    }
  }

 private:
  static constexpr size_t kAll = 0, kSmall = 1, kLarge = 2;
  static constexpr size_t kLargestSmall = 1 << 20;

  struct Segment {
    internal::SegmentInfo info;
    int32_t number;
    Context context;

    MempoolId_t pool() const { return from_c(info.pool); }
    cudaStream_t stream() const { return reinterpret_cast<cudaStream_t>(info.stream); }
  };
  using Segments = std::map<uintptr_t, Segment>;

  template <class Change>
  void count(const Block& block, Change change) {
    for (size_t kind : {kAll, block.size <= kLargestSmall ? kSmall : kLarge}) {
      change(stats.allocation[kind], 1);
      change(stats.active[kind], 1);
      change(stats.allocated_bytes[kind], block.size);
      change(stats.active_bytes[kind], block.size);
      change(stats.requested_bytes[kind], block.requested);
    }
  }

  /// What the pool holds is not divided by size, so it all counts as large.
  template <class Stats>
  static void set(Stats& array, int64_t value) {
    for (size_t kind : {kAll, kLarge}) {
      int64_t more = value - array[kind].current;
      more > 0 ? array[kind].increase(more) : array[kind].decrease(-more);
    }
  }

  void note_held() {
    auto held = static_cast<int64_t>(internal::cudamem_internal_held(device_));
    if (held == reserved()) return;
    ++(held > reserved() ? stats.num_device_alloc : stats.num_device_free);
    set(stats.reserved_bytes, held);
    is_stale_ = true;
  }

  void note(TraceEntry::Action action, const Block& block, const Context& context) {
    history_.add(action, device_, block.address, block.requested, block.stream.handle, block.pool, context);
  }

  static const internal::SegmentInfo* around(const Segments& segments, uintptr_t address, size_t size) {
    auto after = segments.upper_bound(address);
    if (after == segments.begin()) return nullptr;
    const auto& info = std::prev(after)->second.info;
    return address + size <= info.address + info.size ? &info : nullptr;
  }

  bool has_segment_for(const Block& block) const {
    const auto* segment = around(segments_, block.address, block.size);
    return segment && from_c(segment->pool) == block.pool;
  }

  /// Notes what `these` have and `those` lack. A private pool's segments come and go whole.
  void note_missing(const Segments& these, const Segments& those, TraceEntry::Action for_stretch,
                    TraceEntry::Action for_whole, const Context& context) {
    if (!history_.wants_events()) return;
    for (const auto& [address, segment] : these) {
      uintptr_t reached = address, end = address + segment.info.size;
      auto other = those.lower_bound(address);
      if (segment.pool() != kNoPool) {
        if (other == those.end() || other->first != address || other->second.pool() != segment.pool()) {
          history_.add(for_whole, device_, address, end - address, segment.stream(), segment.pool(), context);
        }
        continue;
      }
      auto note_up_to = [&](uintptr_t next) {
        if (next > reached) history_.add(for_stretch, device_, reached, next - reached, nullptr, kNoPool, context);
      };
      if (other != those.begin()) --other;
      for (; other != those.end() && other->first < end; ++other) {
        if (other->second.pool() != kNoPool) continue;
        note_up_to(other->first);
        reached = std::max(reached, other->first + other->second.info.size);
      }
      note_up_to(end);
    }
  }

  DeviceIndex device_;
  History& history_;
  Segments segments_;
  int32_t segments_seen_ = 0;
  /// Whether what the pool holds has changed since `segments_` was listed.
  bool is_stale_ = false;
};

}  // namespace cudamem::backend
