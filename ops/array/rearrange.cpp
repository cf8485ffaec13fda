#include "rearrange.hpp"

#include <numeric>

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/elementwise.hpp"
#include "../reduce/cumulative.hpp"
#include "../reduce/reduce.hpp"
#include "dims.hpp"
#include "fill.hpp"
#include "gather.hpp"
#include "join.hpp"
#include "operands.hpp"
#include "scatter.hpp"
#include "slice.hpp"

namespace symgrad::detail {
namespace {

Output roll_along(const Output& x, const Input& shift, int axis) {
  const std::int64_t extent = x.shape()[axis];
  if (extent == any || shift.value() != nullptr) {
    const Output length = dim(x, axis);
    const Output period = maximum(length, 1);
    return gather(x, floor_mod(range(0, length) - floor_mod(shift, period), period), axis);
  }
  const std::int64_t remainder = extent == 0 ? 0 : shift.constant().item<std::int64_t>() % extent;
  if (remainder == 0) return identity(x);
  const std::int64_t wrapped = remainder < 0 ? remainder + extent : remainder;
  const Outputs parts = split_sizes(x, {extent - wrapped, wrapped}, axis);
  return concat({parts[1], parts[0]}, axis);
}

Output repeat_evenly(const Output& x, const Input& count, int axis) {
  std::vector<Input> extents = dims_of(x);
  extents.insert(extents.begin() + axis + 1, count);
  const Output copies = broadcast_to(expand_dims(x, axis + 1), extents);
  extents[axis] = dims_of(copies, axis, axis + 1)[0].output_in(x.graph(), DType::int64) * count;
  extents.erase(extents.begin() + axis + 1);
  return reshape(copies, extents);
}

// For each position of the result, the index of its source slice: the number of runs that end at or before it.
Output sources_of_runs(const Output& counts, const Input& total) {
  const Output length = total.output_in(counts.graph());
  const Output ends = scatter_nd(expand_dims(cumsum(counts), 1), ones_like(counts), {length + 1});
  return block(cumsum(ends), {0}, {length});
}

// Adds constant counts at once, so that the extent of the result is known.
Input total_of(const Input& counts) {
  if (counts.value() != nullptr) return reduce_sum(counts);
  std::int64_t total = 0;
  for (const std::int64_t count : counts.constant().values<std::int64_t>()) {
    if (__builtin_add_overflow(total, count, &total))
      fail<ResourceExhausted>("the counts of repeat add up to too many");
  }
  return Tensor::scalar(total);
}

}  // namespace

Output rolled(const Input& x, const Input& shift, std::optional<int> axis) {
  const Output value = x.output_in(Inputs{x, shift}.graph());
  const Input places = as_int64("the shift of roll", shift, 0);
  if (axis) return roll_along(value, places, checked_axis("roll", value, *axis));
  if (value.shape().rank() == 1) return roll_along(value, places, 0);
  return reshape(roll_along(reshape(value, {element_count(value)}), places, 0), dims_of(value));
}

Output repeated(const Input& x, const Input& counts, std::optional<int> axis) {
  Output value = x.output_in(Inputs{x, counts}.graph());
  if (!axis) value = reshape(value, {element_count(value)});
  const int along = checked_axis("repeat", value, axis.value_or(0));
  const Input wide = as_counts("the counts of repeat", counts, 1);
  const Output each = wide.output_in(value.graph());
  if (each.shape().rank() == 0) return repeat_evenly(value, each, along);
  if (each.shape()[0] == 1) return repeat_evenly(value, squeeze(each), along);
  const std::int64_t slices = value.shape()[along];
  if (each.shape()[0] != any && slices != any && each.shape()[0] != slices) {
    fail("repeat has {} counts for the {} slices along axis {} of {}", each.shape()[0], slices, along,
         to_string(value));
  }
  const Output one_each = broadcast_to(each, {dim(value, along)});
  return gather(value, sources_of_runs(one_each, total_of(wide.value() != nullptr ? Input(one_each) : wide)), along);
}

Output with_axes_swapped(const Input& x, int first, int second) {
  const Output value = x.output();
  std::vector<int> permutation(value.shape().rank());
  std::iota(permutation.begin(), permutation.end(), 0);
  std::swap(permutation[checked_axis("swap_axes", value, first)],
            permutation[checked_axis("swap_axes", value, second)]);
  return transpose(value, permutation);
}

}  // namespace symgrad::detail
