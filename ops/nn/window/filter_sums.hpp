#pragma once

#include <cstring>

#include "../../../autodiff/cpu/costs.hpp"
#include "../../../autodiff/graph/partial_sums.hpp"

namespace symgrad::detail {

/// Adds stages that make output 0, a filter, as the sum of what `add(task, first, last, cleared filter)` gives for
/// ranges of `count` items, each of which covers some pixels.
template <class Add>
void add_filter_sums(PrepareContext& c, std::int64_t count, std::int64_t item_pixels, double item_cost,
                     const Add& add) {
  using std::int64_t;
  constexpr int64_t least_pixels = 768;  // For each copy of the filter that is cleared and added up.
  const int64_t bytes = byte_size(c.output_dtype(0), c.output_shape(0));
  if (bytes == 0) return;
  // A filter too large for a row phase has no other way to be shared between threads.
  const int64_t pixels = count * item_pixels;
  const bool is_shared = bytes > costs::most_summed_bytes && pixels >= least_pixels / 3;
  const int64_t wanted = std::clamp<int64_t>(pixels / least_pixels, 1, 64);
  const int64_t chunks = is_shared ? round_up(wanted, 2) : wanted;
  const SummedOutput filter(c, chunks);
  c.parallel(chunks, item_cost * static_cast<double>(count), [=](const Task& task) {
    std::byte* sum = filter.part(task, task.index());
    std::memset(sum, 0, bytes);
    add(task, count * task.index() / chunks, count * (task.index() + 1) / chunks, sum);
  });
  filter.add_total_stage(c);
}

}  // namespace symgrad::detail
