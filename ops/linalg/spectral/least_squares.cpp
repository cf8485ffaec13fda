// A solution is the product with a pseudo-inverse. That is a node of its own, so that the gradient, further right-hand
// sides and the steps of a loop share it.
#include <cmath>

#include "../../../autodiff/graph/node_data.hpp"
#include "../../array/dims.hpp"
#include "../../array/fill.hpp"
#include "../../array/join.hpp"
#include "../../array/slice.hpp"
#include "../../elementwise/check.hpp"
#include "../../elementwise/elementwise.hpp"
#include "../../op_table.hpp"
#include "../../reduce/reduce.hpp"
#include "../diagonal.hpp"
#include "../matmul.hpp"
#include "each_matrix.hpp"
#include "gradient_ops.hpp"
#include "kernels/pseudo_inverse.hpp"
#include "spectral.hpp"

namespace symgrad::detail {
namespace spectral {
namespace {

// A singular value counts as 0 if it is within the rounding error of the elements, which this gives, or of the kernel's
// sums.
double rounding_of_elements(DType dtype) { return 4 * limits_of(arithmetic_dtype(dtype)).epsilon; }

void infer_pseudo_inverse(InferContext& c) {
  c.require_rank_at_least(0, 2);
  const Extents& shape = c.shape(0);
  c.set(0, with_last_axes(shape, {shape.back(), shape[shape.size() - 2]}));
  c.set(1, with_last_axes(shape, {1, 1}));
}

// A wide matrix is inverted as its transpose.
void prepare_pseudo_inverse(PrepareContext& c) {
  const bool is_wide = c.shape(0)[-2] < c.shape(0)[-1];
  const int64_t rows = c.shape(0)[is_wide ? -1 : -2];
  const int64_t columns = c.shape(0)[is_wide ? -2 : -1];
  const double tolerance = std::max(rounding_of_elements(c.dtype(0)), epsilon * static_cast<double>(rows));
  const int64_t operands = 2 * (rows * columns + Memory::padding);
  const double flops = 6 * static_cast<double>(rows) * static_cast<double>(columns * columns);
  // Nanoseconds for each matrix: a fixed part, the passes over its elements, and 30 flops a nanosecond.
  const double cost = 200 + 5 * static_cast<double>(rows * columns) + flops / 30;
  for_each_matrix(c, {operands + pseudo_inverse_memory(rows, columns), flops, cost}, [=](Work work) {
    const Matrix a = work.memory.matrix(rows, columns);
    const Matrix result = work.memory.matrix(rows, columns);
    work.load(0, a, is_wide);
    const int64_t rank = columns == 0 ? 0 : pseudo_invert(a, result, tolerance, work.team, work.memory);
    if (rank < 0) result.fill(NAN);
    work.store(0, DType::float64, result, !is_wide);
    work.task.output<int64_t>(1)[work.number] = rank;
  });
}

// For export only. It finds the rank by the kernel's rule, but from singular values alone.
Outputs expand_pseudo_inverse(const Node& node) {
  const Output a = cast<double>(node.inputs()[0]);
  const Output is_wide = dim(a, -2) < dim(a, -1);
  const auto lengths = [&](int axis, const Output& is_scaled) {
    const Output unit = maximum(reduce_max(abs(a), {.axes = {axis}, .keep_dims = true}), 0);
    const Output length = unit * sqrt(reduce_sum(square(divide_no_nan(a, unit)), {.axes = {axis}, .keep_dims = true}));
    return where(logical_and(is_scaled, length > 0), length, 1);
  };
  const Output row_lengths = lengths(-1, is_wide);
  const Output column_lengths = lengths(-2, logical_not(is_wide));
  const Output longer = cast<double>(maximum(dim(a, -2), dim(a, -1)));
  const Output tolerance = maximum(epsilon * longer, rounding_of_elements(node.inputs()[0].dtype()));
  const auto rank_of = [&](const Output& values) {
    const Output row = expand_dims(values, -2);
    const ReduceOptions along = {.axes = {-1}, .keep_dims = true};
    return reduce_sum(cast<int64_t>(row > tolerance * reduce_max(row, along)), along);
  };
  const Output scaled = a / row_lengths / column_lengths;
  const Output values = svd(scaled).s;
  const Output is_full = equal(rank_of(values), dim(values, -1));
  const auto [u, s, v] = svd(where(is_full, scaled, a));
  const Output rank = minimum(rank_of(values), rank_of(s));
  const Output reciprocals = xdivy(cast<double>(range(0, dim(s, -1)) < rank), expand_dims(s, -2));
  const Output right = v * reciprocals / where(is_full, matrix_transpose(column_lengths), 1);
  return {matmul(right, u / where(is_full, row_lengths, 1), {.transpose_b = true}), rank};
}

const OpDef& pseudo_inverse_op() {
  static const OpDef op = {.name = "PseudoInverse",
                           .signature = "matrix: T -> inverse: float64, rank: int64; T: float",
                           .infer = infer_pseudo_inverse,
                           .prepare = prepare_pseudo_inverse,
                           .expand = expand_pseudo_inverse};
  return op;
}

void infer_fit(InferContext& c, bool broadcasts) {
  for (const int i : {0, 1}) c.require_rank_at_least(i, 2);
  c.same(c.shape(1)[c.rank(1) - 2], c.shape(0)[c.rank(0) - 2], "the rows of rhs and of the matrix");
  const Extents a = with_last_axes(c.shape(0), {});
  const Extents b = with_last_axes(c.shape(1), {});
  Extents shape = broadcasts ? c.broadcast(a, b) : c.same(b, a, "the batches");
  shape.append({c.shape(0).back(), c.shape(1).back()});
  c.set(0, shape);
}

// An explicit inverse leaves a larger residual than a substitution would. One step of iterative refinement corrects
// that.
Outputs expand_product(const Node& node) {
  const Outputs in = node.inputs();
  const Output x = matmul(in[2], in[1]);
  return {x + matmul(in[2], in[1] - matmul(in[0], x))};
}

const OpDef& product_op() {
  static const OpDef op = {
      .name = "PseudoInverseProduct",
      .signature = "matrix: float64, rhs: float64, inverse: float64, rank: int64 -> output: float64",
      .infer = [](InferContext& c) { infer_fit(c, true); },
      .expand = expand_product};
  return op;
}

Output fit(const Output& a, const Output& b) {
  const Outputs found = apply_op(pseudo_inverse_op(), {a});
  return cast(PseudoInverse{cast<double>(a), found[0], found[1]}.times(cast<double>(b)), a.dtype());
}

// Ridge regression as a plain fit: √λ I is appended as rows, with zeros for their right-hand sides, or to a wide matrix
// as columns, whose unknowns are dropped.
Output fit_with_penalty(const Output& a, const Output& b, const Output& penalty) {
  const int batch_axes = a.shape().rank() - 2;
  const auto batch_of = [&](const Input& rows, const Input& columns) {
    std::vector<Input> extents = dims_of(a, 0, batch_axes);
    extents.insert(extents.end(), {rows, columns});
    return extents;
  };
  const bool is_wide = known_less(type_of(a).shape[batch_axes], type_of(a).shape.back());
  const Output order = dim(a, is_wide ? -2 : -1);
  const Output root = sqrt(checked(penalty, logical_not(penalty < 0), "l2_regularizer must not be negative"));
  const Output ridge = broadcast_to(cast(root, a.dtype()) * eye(a.graph(), order, a.dtype()), batch_of(order, order));
  if (is_wide) return slice(fit(concat({a, ridge}, -1), b), {ellipsis, Slice{.stop = dim(a, -1)}, Slice{}});
  const Output zeros = fill(batch_of(order, dim(b, -1)), Input(0).output_like(b));
  return fit(concat({a, ridge}, -2), concat({b, zeros}, -2));
}

// TensorFlow ignores the penalty unless `fast` is set.
Outputs expand_least_squares(const Node& node) {
  const Outputs in = node.inputs();
  return {node.attr<bool>("fast") ? fit_with_penalty(in[0], in[1], in[2]) : fit(in[0], in[1])};
}

const OpDef& least_squares_op() {
  static const OpDef op = {.name = "MatrixSolveLs",
                           .signature = "matrix: T, rhs: T, l2_regularizer: float64 -> output: T; T: float",
                           .attrs = {{"fast", true}},
                           .infer =
                               [](InferContext& c) {
                                 c.require_rank(2, 0);
                                 infer_fit(c, false);
                               },
                           .expand = expand_least_squares};
  return op;
}

// TensorFlow's op does not broadcast.
const OpDef& broadcast_least_squares_op() {
  static const OpDef op = {.name = "BroadcastMatrixSolveLs",
                           .signature = "matrix: T, rhs: T -> output: T; T: float",
                           .infer = [](InferContext& c) { infer_fit(c, true); },
                           .expand = [](const Node& node) { return Outputs{fit(node.inputs()[0], node.inputs()[1])}; }};
  return op;
}

bool have_one_batch(const Extents& a, const Extents& b) {
  return a.size() >= 2 && b.size() >= 2 && with_last_axes(a, {}) == with_last_axes(b, {});
}

}  // namespace
}  // namespace spectral

void add_least_squares_ops(OpTable& ops) {
  using namespace spectral;
  for (const OpDef* op : {&pseudo_inverse_op(), &product_op(), &least_squares_op(), &broadcast_least_squares_op()})
    ops.add(*op);
}

PseudoInverse PseudoInverse::transposed() const { return {matrix_transpose(matrix), matrix_transpose(inverse), rank}; }

Output PseudoInverse::times(const Output& b) const {
  return apply_op(spectral::product_op(), {matrix, b, inverse, rank})[0];
}

Output least_squares_solution(const Input& a, const Input& b) {
  const Output matrices = a.output_in(Inputs{a, b}.graph());
  const Output given = b.output_like(matrices);
  const bool is_vector = given.shape().rank() == 1;
  const Output sides = is_vector ? expand_dims(given, 1) : given;
  const Output no_penalty = matrices.graph().constant(Tensor::scalar(0.0));
  Output x;
  if (spectral::have_one_batch(type_of(matrices).shape, type_of(sides).shape)) {
    x = apply_op(spectral::least_squares_op(), {matrices, sides, no_penalty}, {{"fast", false}})[0];
  } else {
    x = apply_op(spectral::broadcast_least_squares_op(), {matrices, sides})[0];
  }
  return is_vector ? squeeze(x, {-1}) : x;
}

}  // namespace symgrad::detail
