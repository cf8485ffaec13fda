#pragma once

#include <cstring>

#include "../../../autodiff/cpu/costs.hpp"
#include "../../../autodiff/graph/partial_sums.hpp"

namespace symgrad::detail {

/// Adds the stages that compute a filter's gradient, output 0, as a sum over `count` items of `item_pixels` pixels
/// each. `add(task, first, last, sum)` adds a range of items to a zeroed partial sum.
template <class Add>
void add_filter_sums(PrepareContext& c, std::int64_t count, std::int64_t item_pixels, double item_cost,
                     const Add& add) {
  using std::int64_t;
  constexpr int64_t least_pixels = 768;  // To pay for zeroing a partial sum, and for adding it to the total.
  const int64_t bytes = byte_size(c.output_dtype(0), c.output_shape(0));
  if (bytes == 0) return;
  // A gradient too large for a row phase is parallel only here, so it gets an even number of chunks.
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
