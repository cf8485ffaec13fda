// With a shared matrix, the rows make one large product or one system with more columns.
#include "../../../ops/array/dims.hpp"
#include "../../../ops/array/gather.hpp"
#include "../../../ops/array/shape.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../../ops/linalg/einsum.hpp"
#include "../../../ops/linalg/matmul.hpp"
#include "../../../ops/reduce/reduce.hpp"
#include "rules.hpp"

namespace symgrad::detail {
namespace {

Output transposed_if(bool is_transposed, const Output& x) {
  return is_transposed ? with_axis_moved(x, x.shape().rank() - 1, x.shape().rank() - 2) : x;
}

// The batched `a`, transposed if `options` say so, times the shared matrix `b`. A unit vector picks a row of `b`.
Output times_shared(const Rows& a, const Output& b, MatMulOptions options) {
  const Output left = transposed_if(options.transpose_a, a.value);
  if (!a.units || left.shape().rank() != 3 || left.shape()[1] != 1)
    return matmul(left, b, {.transpose_b = options.transpose_b});
  const Output right = transposed_if(options.transpose_b, b);
  return expand_dims(a.units->is_identity ? right : gather(right, a.units->places), 1);
}

void batch_product(BatchStep& s, MatMulOptions options) {
  const int rank = s.node.outputs[0].shape.size();
  const auto inner = [&](int input, bool is_last) {
    return s.node.inputs[input].type().shape.end()[is_last ? -1 : -2];
  };
  const Extent depth = inner(0, !options.transpose_a);
  const bool is_checked = depth == inner(1, options.transpose_b);
  const Output a = s.aligned(0, rank);
  const Output b = s.aligned(1, rank);
  if (is_checked && depth == 1) {
    s.set(0, transposed_if(options.transpose_a, a) * transposed_if(options.transpose_b, b));
  } else if (!s.is_batched(1) && s.rank(1) == 2) {
    s.set(0, times_shared(s.inputs[0], b, options));
  } else if (!s.is_batched(0) && s.rank(0) == 2) {
    s.set(0, transposed_if(true, times_shared(s.inputs[1], a, {!options.transpose_b, !options.transpose_a})));
  } else if (!s.is_batched(0) || !s.is_batched(1)) {
    const std::string equation =
        fmt::format("{}...{},{}...{}->n...ik", s.is_batched(0) ? "n" : "", options.transpose_a ? "ji" : "ij",
                    s.is_batched(1) ? "n" : "", options.transpose_b ? "kj" : "jk");
    s.set(0, einsum(equation, s.all_as_given()));
  } else if (is_checked && inner(0, options.transpose_a) == 1 && inner(1, !options.transpose_b) == 1) {
    const Output terms = transposed_if(options.transpose_a, a) * transposed_if(!options.transpose_b, b);
    s.set(0, reduce_sum(terms, {.axes = {-1}, .keep_dims = true}));
  } else {
    s.set(0, matmul(a, b, options));
  }
}

void batch_solve(BatchStep& s) {
  const int rank = s.node.outputs[0].shape.size();
  if (s.is_batched(0)) return s.apply({s.aligned(0, rank), s.aligned(1, rank)});
  const Output sides = with_axis_moved(s.input(1), 0, s.rank(1) - 1);
  const Output solved = s.clone({s.input(0), with_axes_joined(sides, s.rank(1) - 1)})[0];
  std::vector<Input> extents = dims_of(solved, 0, rank - 1);
  std::ranges::copy(dims_of(sides, s.rank(1) - 1), std::back_inserter(extents));
  s.set(0, with_axis_moved(reshape(solved, extents), rank - 1, 0));
}

}  // namespace

void add_linalg_batching(BatchingRegistry& registry) {
  using Step = BatchStep;
  add_rule(registry, {"MatMul"},
           [](Step& s) { batch_product(s, {s.attr<bool>("transpose_a"), s.attr<bool>("transpose_b")}); });
  add_rule(registry, {"BatchMatMulV2"},
           [](Step& s) { batch_product(s, {s.attr<bool>("adj_x"), s.attr<bool>("adj_y")}); });
  add_rule(registry, {"MatrixSolve", "MatrixSolveUnchecked", "MatrixTriangularSolve"}, batch_solve);
  add_rule(registry, {"Einsum", "MatMulTriangle", "MatrixDiagPartV3"}, batch_expansion);
  for (const char* op : {"Cholesky", "CholeskyGrad", "Qr", "MatrixInverse", "MatrixDeterminant", "LogMatrixDeterminant",
                         "MatrixCofactors"})
    registry.add(op, batch_leading_axes);
}

}  // namespace symgrad::detail
