// Linear interpolation, from a search, gathers and maps. So each lookup costs what it touches, in every derivative too.
#include "../../autodiff/graph/body.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../array/gather.hpp"
#include "../array/shape.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/logic_operators.hpp"
#include "sort.hpp"

namespace symgrad::detail {
namespace {

Outputs interp_operands(const Inputs& given) {
  const Graph graph = given.graph();
  const DType dtype = std::ranges::find_if(given, &Input::has_dtype)->dtype();
  const auto require = [](DType own, bool holds) {
    if (!holds) fail("interp needs floats of one dtype, but has an operand of {}; use cast", to_string(own));
  };
  require(dtype, is_float(dtype));
  Outputs operands;
  for (const Input& input : given) {
    const DType own = operands.emplace_back(input.output_in(graph, dtype)).dtype();
    require(own, own == dtype);
  }
  return operands;
}

// The index of the last knot. The checks are attached to this scalar, since a check on the knots would copy them.
Output last_knot(const Output& xs, const Output& ys) {
  if (xs.shape().rank() != 1 || !may_be_equal(xs.shape(), ys.shape())) {
    fail("interp: xs and ys must be vectors of one length, not {} and {}", to_string(xs), to_string(ys));
  }
  constexpr const char* none = "interp needs at least one knot, but xs is empty";
  if (xs.shape()[0] == 0 || ys.shape()[0] == 0) fail("{}", none);
  const Output count = dim(xs, 0);
  if (xs.shape().is_known() && ys.shape().is_known()) return count - 1;
  return checked(checked(count - 1, count > 0, none), equal(count, dim(ys, 0)), "interp: xs and ys differ in length");
}

}  // namespace

Output interpolated(const Input& points, const Input& knots, const Input& heights) {
  const Outputs operands = interp_operands({points, knots, heights});
  const Output& x = operands[0];
  const Output& xs = operands[1];
  const Output& ys = operands[2];
  const Output last = last_knot(xs, ys);
  const Output upper = minimum(maximum(searchsorted(xs, x, {.right = true}), 1), last);
  const Output lower = maximum(upper - 1, 0);
  const Output x0 = gather(xs, lower);
  const Output x1 = gather(xs, upper);
  const Output y0 = gather(ys, lower);
  const Output y1 = gather(ys, upper);
  const Output width = x1 - x0;

  // The line starts from the left knot, unless x has reached the right one, or the left one is infinite.
  const Output from_right = x >= x1 || (x > x0 && (is_inf(x0) || is_inf(y0)));
  // Where the result is exactly that knot's height, the formula could give NaN, so it is bypassed. A NaN in x gives
  // NaN, unless there is only one knot.
  const Output is_level = equal(y0, y1) && (is_inf(y0) || is_inf(width));
  const Output is_constant = x < x0 || x > x1 || equal(x0, x1) || is_inf(x) || is_level;
  const Output stays = is_constant && (equal(x, x) || equal(last, 0));
  const Output slope = (y1 - y0) / where(stays, 1, width);
  const Output offset = where(stays, 0, x - where(from_right, x1, x0));
  return where(from_right, y1, y0) + multiply_no_nan(slope, offset);
}

}  // namespace symgrad::detail
