// ONNX has no factorisations, so these are loops with a step for each column.
#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/array/pad.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/control/scan.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/linalg/diagonal.hpp"
#include "../../../../ops/reduce/ranking.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {
namespace {

Output row_at(const Output& matrices, const Output& j) { return expand_dims(gather(matrices, j, -2), -2); }
Output column_at(const Output& matrices, const Output& j) { return expand_dims(gather(matrices, j, -1), -1); }
Output row_numbers(const Output& matrices) { return expand_dims(range(0, dim(matrices, -2)), 1); }

struct Elimination {
  Output solution;
  Output pivots;  // Along axis 0, each negated if rows were exchanged for it.
};

// Gauss-Jordan elimination, with partial pivoting if `exchanges`. Without it, a triangular matrix stays triangular.
Elimination eliminate(const Output& a, const Output& b, bool exchanges) {
  const Output rows = row_numbers(a);
  const auto step = [&](Outputs sides, const Output& j) {
    Output sign = Input(1).output_like(a);
    if (exchanges) {
      const Output best = expand_dims(argmax(where(rows >= j, abs(column_at(sides[0], j)), -1), -2), -2);
      const Output is_best = equal(rows, best);
      for (Output& side : sides) {
        const Output chosen = reduce_sum(where(is_best, side, 0), {.axes = {-2}, .keep_dims = true});
        side = where(equal(rows, j), chosen, where(is_best, row_at(side, j), side));
      }
      sign = where(equal(best, j), sign, -1);
    }
    const Output column = column_at(sides[0], j);
    const Output pivot = row_at(column, j);
    for (Output& side : sides) {
      const Output scaled = row_at(side, j) / pivot;
      side = where(equal(rows, j), scaled, side - multiply_no_nan(scaled, column));
    }
    return ScanResult{sides, {squeeze(sign * pivot, {-2, -1})}};
  };
  const ScanResult last = scan_steps(step, {a, with_batch_of(b, a)}, dim(a, -1));
  return {last.carry[1], last.ys[0]};
}

Output maybe_adjoint(const Call& c, const Output& a) { return c.node.attr<bool>("adjoint") ? matrix_transpose(a) : a; }

Output lower_solve(const Call& c) { return eliminate(maybe_adjoint(c, c.in[0]), c.in[1], true).solution; }

Output lower_inverse(const Call& c) {
  return eliminate(maybe_adjoint(c, c.in[0]), eye(c.node.graph(), dim(c.in[0], -1), c.out.dtype()), true).solution;
}

Output lower_triangular_solve(const Call& c) {
  const Output triangle = c.node.attr<bool>("lower") ? band_part(c.in[0], -1, 0) : band_part(c.in[0], 0, -1);
  return eliminate(maybe_adjoint(c, triangle), c.in[1], false).solution;
}

// The pivots after a zero pivot are NaN, so a singular matrix has all of them set to 0.
Outputs lower_log_determinant(const Call& c) {
  const Output found = eliminate(c.in[0], zeros_of(c.in[0], {dim(c.in[0], -1), 1}), true).pivots;
  const Output pivots = where(reduce_any(equal(found, 0), {.axes = {0}}), 0, found);
  return {reduce_prod(sign(pivots), {.axes = {0}}), reduce_sum(log(abs(pivots)), {.axes = {0}})};
}

Output lower_cholesky(const Call& c) {
  const Output rows = row_numbers(c.in[0]);
  const auto step = [&](const Outputs& rest, const Output& j) {
    const Output column = column_at(rest[0], j);
    const Output factor = where(rows >= j, column / sqrt(row_at(column, j)), 0);
    return ScanResult{{rest[0] - factor * matrix_transpose(factor)}, {squeeze(factor, {-1})}};
  };
  return with_axis_moved(scan_steps(step, {c.in[0]}, dim(c.in[0], -1)).ys[0], 0, rank_of(c.out) - 1);
}

}  // namespace

Output with_batch_of(const Output& x, const Output& other) {
  std::vector<Input> batch = dims_of(other, 0, rank_of(other) - 2);
  batch.insert(batch.end(), 2, 1);
  return onnx_like(x + zeros_of(x, batch), "Expand", {x, ShapeInput(batch).output_in(x.graph())});
}

std::span<const NamedLowering> matrix_lowerings() {
  static const NamedLowering table[] = {{"MatrixSolve", lower_solve},
                                        {"MatrixSolveUnchecked", lower_solve},
                                        {"MatrixInverse", lower_inverse},
                                        {"MatrixTriangularSolve", lower_triangular_solve},
                                        {"LogMatrixDeterminant", lower_log_determinant},
                                        {"Cholesky", lower_cholesky}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
