// The events of `torch.cuda.memory._record_memory_history`, and those who follow them as they happen.
#pragma once

#include "common.h"

#include <deque>
#include <map>

namespace cudamem::backend {

/// The backend's lock guards it, apart from `gather` and the labels, which are each thread's own.
class History {
 public:
  static inline thread_local std::vector<std::string> compile_contexts;
  static inline thread_local std::string user_metadata;

  void configure(bool enabled, caching::CreateContextFn gatherer, size_t most, RecordContext when,
                 bool clears, std::vector<TraceEntry::Action> skipped) {
    TORCH_CHECK(when == RecordContext::NEVER || gatherer, "there is nothing to gather stacks with");
    is_on_ = enabled;
    gatherer_ = gatherer;
    when_ = enabled ? when : RecordContext::NEVER;
    most_ = std::max<size_t>(most, 1);
    skipped_ = std::move(skipped);
    if (clears || !enabled) {
      events_.clear();
      annotations_.clear();
    }
  }

  void follow(caching::AllocatorTraceTracker tracker) { trackers_.push_back(std::move(tracker)); }
  bool is_on() const { return is_on_; }
  bool wants_events() const { return is_on_ || !trackers_.empty(); }

  Context gather(RecordContext level) const {
    if (when_.load() < level) return nullptr;
    auto gatherer = gatherer_.load();
    return gatherer ? gatherer() : nullptr;
  }

  void add(TraceEntry::Action action, DeviceIndex device, uintptr_t address, size_t size,
           cudaStream_t stream, MempoolId_t pool, const Context& context) {
    if (!wants_events()) return;
    TraceEntry event(action, device, address, size, stream, pool, c10::getApproximateTime(),
                     when_.load() >= RecordContext::ALLOC ? context : nullptr,
                     compile_contexts.empty() ? "N/A" : compile_contexts.back());
#if TORCH_SINCE(10)
    event.user_metadata_ = user_metadata;
#endif
    for (const auto& tracker : trackers_) tracker(event);
    if (is_on_ && std::find(skipped_.begin(), skipped_.end(), action) == skipped_.end()) {
      push(events_[device], std::move(event));
    }
  }

  void annotate(DeviceIndex device, const std::vector<std::pair<std::string, std::string>>& pairs) {
    Annotation annotation(device, c10::getApproximateTime());
    for (const auto& [name, value] : pairs) annotation.recordUserMetadata(name, value);
    push(annotations_, std::move(annotation));
  }

  /// Adds the events to `snapshot`, with their times in microseconds of the Unix epoch.
  void copy_to(caching::SnapshotInfo& snapshot) {
    auto to_nanoseconds = clock_.makeConverter();
    auto copy = [&](const auto& from, auto& to) {
      for (auto entry : from) {
        entry.time_.t_ = to_nanoseconds(entry.time_.approx_t_) / 1000;
        to.push_back(std::move(entry));
      }
    };
    for (const auto& [device, events] : events_) copy(events, snapshot.device_traces.at(device));
    copy(annotations_, snapshot.external_annotations);
  }

 private:
  // Its namespace differs between versions.
  using Annotation = decltype(caching::SnapshotInfo::external_annotations)::value_type;

  template <class Entry>
  void push(std::deque<Entry>& entries, Entry entry) {
    entries.push_back(std::move(entry));
    while (entries.size() > most_) entries.pop_front();
  }

  std::atomic<bool> is_on_{false};
  std::atomic<caching::CreateContextFn> gatherer_{nullptr};
  std::atomic<RecordContext> when_{RecordContext::NEVER};
  size_t most_ = 1;
  std::vector<TraceEntry::Action> skipped_;
  std::map<DeviceIndex, std::deque<TraceEntry>> events_;
  std::deque<Annotation> annotations_;
  std::vector<caching::AllocatorTraceTracker> trackers_;
  c10::ApproximateClockToUnixTimeConverter clock_;
};

}  // namespace cudamem::backend
