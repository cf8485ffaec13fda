#include "executable.hpp"

#include <utility>

#include "../cpu/thread_pool.hpp"
#include "run_phases.hpp"

namespace symgrad::detail {

Executable::Executable(std::shared_ptr<const Plan> plan)
    : plan_(std::move(plan)),
      values_(*plan_),
      binder_(*plan_, values_),
      segments_(plan_->segments.size()),
      storages_(values_.bases().size()) {
  constexpr std::int64_t bytes_per_value = 1024;  // Roughly, for its type, its layout and its jobs.
  retained_bytes() += bytes_per_value * plan_->numbers.count();
}

void Executable::bind_if_needed(int index) {
  Segment& segment = segments_[index];
  const std::vector<int>& dynamic = plan_->segments[index].dynamic;
  if (!dynamic.empty()) {
    // If a shape rule throws here, it has left its types half changed.
    const int bound = std::exchange(bound_segments_, std::min(bound_segments_, index));
    fingerprint_.clear();
    for (const int step : dynamic) values_.append_fingerprint(*plan_->steps[step].node, fingerprint_);
    if (fingerprint_ == segment.fingerprint) bound_segments_ = bound;
    segment.fingerprint = fingerprint_;
  }
  if (index < bound_segments_) return;
  binder_.bind(index, segment.bound);
  bound_segments_ = index + 1;
}

void Executable::reserve_values(int index, ResultSink& results) try {
  std::vector<std::byte*>& bases = values_.bases();
  const BoundSegment& bound = segments_[index].bound;
  bases[ValueTable::transient_base] = transient_.reserve(std::max(bound.transient_bytes, alignment));
  bases[ValueTable::lasting_base(index)] = segments_[index].lasting.reserve(bound.lasting_bytes);
  for (const int result : plan_->segments[index].results) {
    const Layout& layout = values_[plan_->program.results[result]].layout;
    bases[values_.result_base(result)] = results.place(result, layout.dtype, layout.shape);
  }
} catch (const ResourceExhausted& error) {
  Value largest;
  const auto elements = [&](Value value) {
    return value.node != nullptr ? values_[value].layout.shape.elements() : -1;
  };
  for (const int step : plan_->segments[index].steps) {
    for (const Value output : values_of(plan_->program.graph->nodes[step])) {
      if (plan_->steps[step].runs && elements(output) >= elements(largest)) largest = output;
    }
  }
  if (largest.node == nullptr) throw;
  const Layout& layout = values_[largest].layout;
  throw ResourceExhausted(
      located(largest.node->location, fmt::format("{}: {}; this is the largest value, {}", describe(*largest.node),
                                                  error.what(), describe(layout.dtype, layout.shape))));
}

void Executable::run(ResultSink& results, ThreadPool* pool, Commit* commit) {
  std::vector<std::byte*>& bases = values_.bases();
  const int threads = pool != nullptr ? pool->size() : 1;
  Recorder* recorder = Recorder::running();
  std::int64_t lasting_bytes = 0;
  for (int index = 0; index < std::ssize(segments_); ++index) {
    bind_if_needed(index);
    const BoundSegment& bound = segments_[index].bound;
    reserve_values(index, results);
    const std::int64_t thread_bytes = threads * (bound.tile_bytes + bound.scratch_bytes);
    thread_memory_.reserve(thread_bytes);
    lasting_bytes += bound.lasting_bytes;
    const std::int64_t bytes = lasting_bytes + bound.transient_bytes + thread_bytes;
    run_phases(bound, {.bases = bases.data(), .storages = storages_.data(), .pool = pool}, thread_memory_.data(),
               recorder != nullptr ? &recorder->begin(plan_, index, bound, threads, bytes) : nullptr, commit);
  }
  if (commit != nullptr) commit->before_writes();
}

}  // namespace symgrad::detail
