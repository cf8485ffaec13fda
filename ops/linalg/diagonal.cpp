#include "diagonal.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../array/dims.hpp"
#include "../array/fill.hpp"
#include "../array/gather.hpp"
#include "../array/rearrange.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "../reduce/reduce.hpp"
#include "diagonal_band.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

void infer_diagonals(InferContext& c) {
  c.require_rank_at_least(0, 2);
  c.require_rank(2, 0);
  const DiagonalBand band = infer_band(c, 1);
  band.require_within(c, c.shape(0));
  Extents shape(c.shape(0).begin(), c.shape(0).end() - 2);
  if (band.axes() == 2) shape.push_back(band.count());
  shape.push_back(band.longest(c.shape(0)));
  c.set(0, shape);
}

// Gathers from the flattened matrices. Row `d` of the table of indices is diagonal `highest - d`.
Outputs expand_diagonals(const Node& node) {
  const Output x = node.inputs()[0];
  const DiagonalBand band = band_of(node.inputs()[1]);
  const int64_t lowest = band.lowest;
  const int64_t highest = band.highest;
  const Output rows = dim(x, -2);
  const Output columns = dim(x, -1);
  std::vector<Input> flat_shape = dims_of(x, 0, x.shape().rank() - 2);
  flat_shape.emplace_back(rows * columns);
  const Output flat = reshape(x, flat_shape);
  const Output longest = minimum(rows + std::min<int64_t>(highest, 0), columns - std::max<int64_t>(lowest, 0));
  const Output steps = range(0, maximum(longest, 0));
  const auto require_band = [&](const Output& places) {
    if (lowest == 0 && highest == 0) return places;
    const Output fits = logical_and(maximum(rows, 1) > -lowest, maximum(columns, 1) > highest);
    return checked(places, fits, fmt::format("the diagonals from {} to {} are not all in the matrix", lowest, highest));
  };
  const int axis = flat.shape().rank() - 1;
  if (lowest == highest) {
    const Output first = std::max<int64_t>(-lowest, 0) * columns + std::max<int64_t>(lowest, 0);
    return {gather(flat, require_band(first + steps * (columns + 1)), axis)};
  }
  const Output k = expand_dims(range(Input(highest).output_like(rows), lowest - 1, -1), 1);
  const Output length = minimum(rows + minimum(k, 0), columns - maximum(k, 0));
  const Output step = steps - padding_before(node, k, rows, columns, longest);
  const Output is_inside = logical_and(step >= 0, step < length);
  const Output places = where(is_inside, (step - minimum(k, 0)) * columns + step + maximum(k, 0), 0);
  return {where(is_inside, gather(flat, require_band(places), axis), node.inputs()[2])};
}

const OpDef& diagonals_op() {
  static const OpDef op = {.name = "MatrixDiagPartV3",
                           .signature = "input: T, k: int32, padding_value: T -> diagonal: T",
                           .attrs = {{"align", std::string("RIGHT_LEFT")}},
                           .infer = infer_diagonals,
                           .expand = expand_diagonals};
  return op;
}

Output is_on_diagonal(const Output& order) {
  const Output places = range(0, order);
  return equal(expand_dims(places, 1), places);
}

}  // namespace

void add_diagonal_ops(OpTable& ops) { ops.add(diagonals_op()); }

}  // namespace detail

Output diagonal(Input x, int offset) {
  const Output matrices = x.output();
  return apply_op(detail::diagonals_op(), {matrices, offset, 0})[0];
}

Output trace(Input x) { return reduce_sum(diagonal(x), {.axes = {-1}}); }

Output diagonal_matrix(Input x) {
  if (x.output().shape().rank() == 0) detail::fail("diagonal_matrix needs an axis, but gets {}", to_string(x.output()));
  return where(detail::is_on_diagonal(dim(x, -1)), expand_dims(x, -1), 0);
}

Output eye(const Graph& graph, Input order, DType dtype) {
  return cast(detail::is_on_diagonal(order.output_in(graph, DType::int64)), dtype);
}

Output matrix_transpose(Input x) {
  const int rank = x.output().shape().rank();
  if (rank < 2) detail::fail("matrix_transpose needs two axes, but gets {}", to_string(x.output()));
  return swap_axes(x, -2, -1);
}

}  // namespace symgrad
