#pragma once

#include <cstring>

#include "../../../autodiff/cpu/dispatch.hpp"
#include "../../../autodiff/cpu/reduce.hpp"
#include "../../../autodiff/graph/prepare_context.hpp"

namespace symgrad::detail {

/// Adds stages that make output 0, a filter, as the sum of what `add(task, first, last, cleared filter)` gives for
/// ranges of `count` items, each of which covers some pixels.
template <class Add>
void add_filter_sums(PrepareContext& c, std::int64_t count, std::int64_t item_pixels, double item_cost,
                     const Add& add) {
  using std::int64_t;
  constexpr int64_t least_pixels = 768;  // For each copy of the filter that is cleared and added up.
  const DType dtype = c.output_dtype(0);
  const int64_t elements = c.output_shape(0).elements();
  const int64_t bytes = elements * size_of(dtype);
  if (elements == 0) return;
  const int64_t chunks = std::clamp<int64_t>(count * item_pixels / least_pixels, 1, 64);
  const int64_t partials = chunks > 1 ? c.workspace(chunks * bytes) : 0;
  c.parallel(chunks, item_cost * static_cast<double>(count), [=](const Task& task) {
    std::byte* sum = chunks > 1 ? task.workspace(partials) + task.index() * bytes : task.output(0);
    std::memset(sum, 0, bytes);
    add(task, count * task.index() / chunks, count * (task.index() + 1) / chunks, sum);
  });
  if (chunks == 1) return;
  const auto add_chunks = kernels<ReduceKernels>().loops(Reducer::sum, dtype).columns;
  c.for_ranges(elements, 0.1 * static_cast<double>(chunks), [=](const Task& task, int64_t first, int64_t last) {
    const int64_t offset = first * size_of(dtype);
    add_chunks(task.output(0) + offset, task.workspace(partials) + offset, last - first, chunks, elements);
  });
}

}  // namespace symgrad::detail
