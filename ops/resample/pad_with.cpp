#include "pad_with.hpp"

#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/reliance.hpp"
#include "../array/fill.hpp"
#include "../array/gather.hpp"
#include "../array/operands.hpp"
#include "../elementwise/elementwise.hpp"
#include "resample.hpp"

namespace symgrad::detail {
namespace {

// For each element of a padded axis, its index in the original one.
Output padded_places(const Output& length, const Output& before, const Output& after, PadMode mode) {
  const Output places = range(0 - before, length + after);
  if (mode == PadMode::edge) return places;
  if (mode == PadMode::circular) return floor_mod(places, maximum(length, 1));
  const Output period = maximum(2 * length - (mode == PadMode::reflect ? 2 : 0), 1);
  const Output phase = floor_mod(places, period);
  return minimum(phase, period - (mode == PadMode::reflect ? 0 : 1) - phase);
}

Output pad_each_axis(const Output& x, const Paddings& paddings, PadMode mode, bool is_transposed) {
  Output value = x;
  const int rank = value.shape().rank();
  const Output matrix = paddings.output_in(value.graph());
  if (matrix.shape() != Shape{rank, 2}) {
    fail("pad_with needs a pair of paddings for each axis of {}, but they have the shape {}", to_string(value),
         to_string(matrix.shape()));
  }
  const Output counts = as_counts("the paddings of pad_with", reshape(matrix, {2 * rank}), 1).output();
  if (constant_of(matrix) != nullptr) rely_on_elements(Handles::value(matrix));
  const auto is_zero = [](const Output& count) { return type_of(count).values == std::vector<Extent>{0}; };
  const auto is_too_long = [](const Output& count) {
    return std::ranges::any_of(type_of(count).values,
                               [](Extent each) { return known_less(std::int64_t{1} << 56, each); });
  };
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Output before = gather(counts, 2 * axis);
    const Output after = gather(counts, 2 * axis + 1);
    if (is_zero(before) && is_zero(after)) continue;
    if (is_too_long(before) || is_too_long(after)) fail<ResourceExhausted>("pad_with: axis {} would be too long", axis);
    const Output length = is_transposed ? dim(value, axis) - before - after : dim(value, axis);
    const Taps taps = {length, padded_places(length, before, after, mode)};
    value = is_transposed ? resample_transposed(value, axis, taps) : resample(value, axis, taps);
  }
  return value.node() == x.node() ? identity(value) : value;
}

}  // namespace

Output padded_with(const Input& x, const Paddings& paddings, PadMode mode) {
  return pad_each_axis(x.output(), paddings, mode, false);
}

Output padding_folded_back(const Output& y, const Paddings& paddings, PadMode mode) {
  return pad_each_axis(y, paddings, mode, true);
}

}  // namespace symgrad::detail
