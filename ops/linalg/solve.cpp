#include "solve.hpp"

#include <cmath>

#include "../../autodiff/cpu/costs.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../array/moved_axes.hpp"
#include "../array/shape.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "cofactors.hpp"
#include "diagonal.hpp"
#include "factorize/kernels.hpp"
#include "factorize/lowerings.hpp"
#include "lu.hpp"
#include "matrix_ops.hpp"
#include "solver_parts.hpp"

namespace symgrad {
namespace detail {
namespace {

void infer_determinant(InferContext& c) {
  infer_order(c);
  for (int output = 0; output < c.outputs(); ++output) c.set(output, with_last_axes(c.shape(0), {}));
}

Outputs expand_inverse(const Node& node) {
  const Output a = node.inputs()[0];
  return {solve_by_lu(a, eye(node.graph(), dim(a, -1), a.dtype()), node.attr<bool>("adjoint"), IfSingular::fail)};
}

const OpDef& inverse_op() {
  static const OpDef op = {.name = "MatrixInverse",
                           .signature = "input: T -> output: T; T: float",
                           .attrs = {{"adjoint", false}},
                           .infer = infer_square,
                           .expand = expand_inverse};
  return op;
}

OpDef solving_op(const char* name, IfSingular if_singular) {
  const auto expand = [=](const Node& node) {
    return Outputs{solve_by_lu(node.inputs()[0], node.inputs()[1], node.attr<bool>("adjoint"), if_singular)};
  };
  return {.name = name,
          .signature = "matrix: T, rhs: T -> output: T; T: float",
          .attrs = {{"adjoint", false}},
          .infer = infer_system,
          .expand = expand};
}

const OpDef& solve_op() {
  static const OpDef op = solving_op("MatrixSolve", IfSingular::fail);
  return op;
}

const OpDef& unchecked_solve_op() {
  static const OpDef op = solving_op("MatrixSolveUnchecked", IfSingular::go_on);
  return op;
}

const OpDef& triangular_solve_op() {
  static const OpDef op = {.name = "MatrixTriangularSolve",
                           .signature = "matrix: T, rhs: T -> output: T; T: float",
                           .attrs = {{"lower", true}, {"adjoint", false}},
                           .infer = infer_system,
                           .prepare = prepare_triangular_solve,
                           .strided_inputs = true,
                           .engine = factorisation_engine(lower_triangular_solve)};
  return op;
}

Outputs expand_log_determinant(const Node& node) {
  const auto [sign, log_abs] = log_determinant_by_lu(node.inputs()[0]);
  return {sign, log_abs};
}

const OpDef& log_determinant_op() {
  static const OpDef op = {.name = "LogMatrixDeterminant",
                           .signature = "input: T -> sign: T, log_abs_determinant: T; T: float",
                           .infer = infer_determinant,
                           .expand = expand_log_determinant};
  return op;
}

// The exponential would magnify the rounding of a float32 logarithm.
Outputs expand_determinant(const Node& node) {
  const Output a = node.inputs()[0];
  const auto [sign, log_abs] = log_determinant(cast<double>(a));
  return {cast(sign * exp(log_abs), a.dtype())};
}

const OpDef& determinant_op() {
  static const OpDef op = {.name = "MatrixDeterminant",
                           .signature = "input: T -> output: T; T: float",
                           .infer = infer_determinant,
                           .expand = expand_determinant};
  return op;
}

// The ops take only matrices, so a vector goes in as a column. A batch of right-hand sides for one matrix is merged
// into more columns, so that the matrix's gradient is one product. Not so for a small matrix, which is faster with a
// right-hand side in each lane.
Output apply_solver(const Input& a, const Input& b, const std::function<Output(const Output&, const Output&)>& solver) {
  const Output matrices = a.output_in(Inputs{a, b}.graph());
  const Output right = b.output_like(matrices);
  const int rank = right.shape().rank();
  if (rank == 1) return squeeze(solver(matrices, expand_dims(right, 1)), {-1});
  if (rank <= 2 || matrices.shape().rank() != 2 || has_at_most(type_of(matrices), costs::most_lane_elements)) {
    return solver(matrices, right);
  }
  const Output sides = with_axis_moved(right, rank - 2, 0);
  const Output columns = reshape(sides, {dim(sides, 0), product_of(dims_of(sides, 1))});
  return with_axis_moved(reshape(solver(matrices, columns), dims_of(sides)), 0, rank - 2);
}

}  // namespace

Output unchecked_solve(const Output& a, const Output& b, bool adjoint) {
  return apply_op(unchecked_solve_op(), {a, b}, {{"adjoint", adjoint}})[0];
}

void add_solve_ops(OpTable& ops) {
  for (const OpDef* op : {&inverse_op(), &solve_op(), &unchecked_solve_op(), &triangular_solve_op(),
                          &log_determinant_op(), &determinant_op(), &cofactors_op()}) {
    ops.add(*op);
  }
}

}  // namespace detail

// `nan_if_singular` multiplies the solution by NaN, so that its gradients are NaN too, unless the incoming one is zero.
Output solve(Input a, Input b, SolveOptions options) {
  return detail::apply_solver(a, b, [&](const Output& matrices, const Output& right) {
    if (!options.nan_if_singular)
      return apply_op(detail::solve_op(), {matrices, right}, {{"adjoint", options.adjoint}})[0];
    const Output x = detail::unchecked_solve(matrices, right, options.adjoint);
    const Output sign = detail::as_1_by_1(log_determinant(matrices).sign);
    return x * where(equal(sign, 0), NAN, abs(sign));
  });
}

Output inverse(Input a) { return apply_op(detail::inverse_op(), {a})[0]; }

Output triangular_solve(Input a, Input b, TriangularSolveOptions options) {
  const Attrs attrs = {{"lower", options.lower}, {"adjoint", options.adjoint}};
  return detail::apply_solver(a, b, [&](const Output& matrices, const Output& right) {
    return apply_op(detail::triangular_solve_op(), {matrices, right}, attrs)[0];
  });
}

LogDeterminant log_determinant(Input a) {
  const Outputs outputs = apply_op(detail::log_determinant_op(), {a});
  return {outputs[0], outputs[1]};
}

Output determinant(Input a) { return apply_op(detail::determinant_op(), {a})[0]; }

}  // namespace symgrad
