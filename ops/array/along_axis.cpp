#include "along_axis.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../order/scatter_in_lines.hpp"
#include "dims.hpp"
#include "fill.hpp"
#include "gather.hpp"
#include "operands.hpp"
#include "scatter_reduce.hpp"
#include "slice.hpp"

namespace symgrad::detail {
namespace {

// The operands of one call, checked.
struct AlongAxis {
  AlongAxis(std::string_view function, const Output& value, const Input& places, int given_axis)
      : x(value), indices(places.output_in(value.graph())), axis(checked_axis(function, x, given_axis)) {
    bool fits = is_index(indices.dtype()) && indices.shape().rank() == x.shape().rank();
    for (int a = 0; fits && a < x.shape().rank(); ++a) {
      const std::int64_t least = std::min(x.shape()[a], indices.shape()[a]);
      fits = a == axis || least == any || x.shape()[a] == 1 || indices.shape()[a] == 1 ||
             x.shape()[a] == indices.shape()[a];
    }
    if (fits) return;
    fail("{} needs int32 or int64 indices with the rank of {}, which broadcast on all axes but {}, not {}", function,
         to_string(x), axis, to_string(indices));
  }

  // Broadcasts `value` against `like` on all axes but `axis`.
  Output spread(const Output& value, const Output& like) const {
    Extents other = type_of(like).shape;
    other[axis] = type_of(value).shape[axis];
    if (other == type_of(value).shape) return value;
    std::vector<Input> extents = dims_of(like);
    extents[axis] = 1;
    const Output blank = Input(false).output_in(value.graph());
    return broadcast_to(value, shape_of(logical_or(fill(shape_of(value), blank), fill(extents, blank))));
  }

  // The indices without their axes after `axis`, if those all have extent 1, so that each index names a whole slice.
  std::optional<Output> of_slices() const {
    std::vector<int> later;
    for (int a = axis + 1; a < x.shape().rank(); ++a) {
      if (indices.shape()[a] != 1) return {};
      later.push_back(a);
    }
    return later.empty() ? indices : squeeze(indices, later);
  }

  Output x, indices;
  int axis;
};

}  // namespace

Output counted_from_start(const Output& indices, const Output& limits) {
  if (!is_index(indices.dtype())) fail("indices must be int32 or int64, not {}", to_string(indices));
  const Output given = cast<std::int64_t>(indices);
  return where(logical_and(given < 0, given >= -limits), given + limits, given);
}

Output taken_along(const Input& x, const Input& indices, int axis) {
  const AlongAxis a("take_along_axis", x.output_in(Inputs{x, indices}.graph()), indices, axis);
  const Output value = a.spread(a.x, a.indices);
  const Output length = dim(value, a.axis);
  if (const std::optional<Output> places = a.of_slices()) {
    std::vector<Input> extents = dims_of(value, 0, a.axis);
    extents.emplace_back(dim(*places, a.axis));
    return gather(value, broadcast_to(counted_from_start(*places, length), extents), a.axis, a.axis);
  }
  const int last = value.shape().rank() - 1;
  const Output places = with_axes_swapped(counted_from_start(a.spread(a.indices, value), length), a.axis, last);
  return with_axes_swapped(gather(with_axes_swapped(value, a.axis, last), places, last, last), a.axis, last);
}

// If `indices` has a lower rank than `x`, each index names a whole slice of the remaining axes.
Output put_elements(const Output& x, const Output& indices, const Output& values, int axis,
                    ScatterReduction reduction) {
  const int rank = indices.shape().rank();
  const Output length = dim(x, axis);
  const Output given = counted_from_start(indices, length);
  const Output along = checked(given, logical_and(given >= 0, given < length), "an index is outside its axis");
  Output places = along * product_of(dims_of(x, axis + 1, rank));
  for (int a = 0; a < rank; ++a) {
    if (a == axis) continue;
    // Slicing the range makes it an error if `indices` is longer than `x` on this axis.
    const Output steps = block(range(0, dim(x, a)), {0}, {dim(indices, a)}) * product_of(dims_of(x, a + 1, rank));
    std::vector<Input> extents(rank - a, 1);
    extents[0] = dim(indices, a);
    places += reshape(steps, extents);
  }
  std::vector<Input> rows = dims_of(x, rank);
  rows.insert(rows.begin(), product_of(dims_of(x, 0, rank)));
  const Output flat = reshape(x, rows);
  rows[0] = product_of(dims_of(indices));
  return reshape(scatter_reduce(flat, reshape(places, {rows[0], 1}), reshape(values, rows), reduction), shape_of(x));
}

Output put_along(const Input& x, const Input& indices, const Input& values, int axis, ScatterReduction reduction) {
  const Outputs operands = operands_alike(Inputs{x, indices, values}.graph(), x, values);
  const AlongAxis a("put_along_axis", operands[0], indices, axis);
  std::vector<Input> extents = dims_of(a.x);
  extents[a.axis] = dim(a.indices, a.axis);
  const Output updates = broadcast_to(operands[1], extents);
  const Output places = a.of_slices().value_or(a.indices);
  const int last = a.x.shape().rank() - 1;
  // `scatter_in_lines` runs on all threads, while a general scatter is serial.
  if (reduction == ScatterReduction::add && is_float(a.x.dtype()) && places.shape().rank() > last && last > 0) {
    const auto swapped = [&](const Output& value) { return with_axes_swapped(value, a.axis, last); };
    const Output length = dim(a.x, a.axis);
    const Output lines = swapped(broadcast_to(counted_from_start(places, length), extents));
    return a.x + swapped(scatter_in_lines(swapped(updates), lines, length));
  }
  extents.erase(extents.begin() + places.shape().rank(), extents.end());
  return put_elements(a.x, broadcast_to(places, extents), updates, a.axis, reduction);
}

}  // namespace symgrad::detail
