#include "new_values.hpp"

#include <algorithm>

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/elementwise.hpp"
#include "fill.hpp"
#include "moved_axes.hpp"
#include "operands.hpp"

namespace symgrad::detail {

Output filled_with(int number, const Graph& graph, const ShapeInput& shape, DType dtype, Location location) {
  set_current_location(location);
  return fill(shape, (dtype == DType::boolean ? Input(number != 0) : Input(number)).output_in(graph, dtype));
}

Output evenly_spaced(const Graph& graph, const Input& start, const Input& stop, const Input& count, DType for_numbers) {
  const Outputs ends = operands_alike(graph, start, stop, for_numbers);
  const DType dtype = ends[0].dtype();
  if (!is_float(dtype)) fail("the ends of linspace must be floats, not {}", to_string(dtype));
  const Output length = as_counts("the count of linspace", count, 0).output_in(graph);
  const Output last = maximum(length - 1, 1);
  const Output place = with_trailing_axes(range(0, length), std::max(ends[0].shape().rank(), ends[1].shape().rank()));
  const Output step = (ends[1] - ends[0]) / cast(last, dtype);
  return where(equal(place, last), ends[1], ends[0] + cast(place, dtype) * step);
}

}  // namespace symgrad::detail
