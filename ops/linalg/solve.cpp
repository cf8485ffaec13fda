#include "solve.hpp"

#include <cmath>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../array/shape.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "cofactors.hpp"
#include "factorize/factorize.hpp"
#include "matmul_kernel.hpp"
#include "small_matrices.hpp"
#include "solve_factored.hpp"
#include "solve_systems.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

Extents batch_of(const Extents& shape) { return {shape.begin(), shape.end() - 2}; }

void infer_square(InferContext& c) {
  const Extent order = infer_order(c);
  Extents shape = batch_of(c.shape(0));
  shape.append({order, order});
  c.set(0, shape);
}

void infer_system(InferContext& c, bool broadcasts) {
  const Extent order = infer_order(c);
  c.require_rank_at_least(1, 2);
  const Extents a = batch_of(c.shape(0));
  const Extents b = batch_of(c.shape(1));
  Extents shape = broadcasts ? c.broadcast(a, b) : c.same(b, a, "the batches");
  shape.append({c.same(c.shape(1)[c.rank(1) - 2], order, "the rows of rhs and of the matrix"), c.shape(1).back()});
  c.set(0, shape);
}

void infer_determinant(InferContext& c) {
  infer_order(c);
  for (int output = 0; output < c.outputs(); ++output) c.set(output, batch_of(c.shape(0)));
}

bool rows_of_matrices(RowContext& c) { return rows_of_first_input(c) && c.shape(0).size() > 2; }

void run_cholesky(const System& system) {
  const DenseMatrix& a = system.a;
  const bool is_definite = factor_cholesky(a);
  for (int64_t column = 0; column < a.columns; ++column) {
    std::fill_n(&a.at(0, column), column, 0.0);
    if (!is_definite) std::fill_n(&a.at(column, column), a.rows - column, NAN);
  }
  system.store(a);
}

void run_solve(const System& system) {
  factor_lu(system.a, system.b);
  system.require_invertible();
  solve_triangle(system.a, Triangle::unit_lower, system.b);
  solve_triangle(system.a, Triangle::upper, system.b);
  system.store(system.b);
}

void run_inverse(const System& system) {
  std::fill_n(system.b.data, system.b.rows * system.b.columns, 0.0);
  for (int64_t i = 0; i < system.b.rows; ++i) system.b.at(i, i) = 1;
  run_solve(system);
}

template <Triangle Part>
void run_triangular_solve(const System& system) {
  solve_triangle(system.a, Part, system.b);
  system.store(system.b);
}

void run_log_determinant(const System& system) {
  system.store_log_determinant(system.a.rows > 0 ? factor_lu(system.a, system.b) : 1);
}

void prepare_triangular_solve(PrepareContext& c) {
  const bool adjoint = c.attr<bool>("adjoint");
  const bool is_lower = c.attr<bool>("lower") != adjoint;
  prepare_systems(c,
                  {is_lower ? run_triangular_solve<Triangle::lower> : run_triangular_solve<Triangle::upper>, adjoint});
}

const OpDef& cholesky_op() {
  static const OpDef op = {.name = "Cholesky",
                           .signature = "input: T -> output: T; T: float",
                           .infer = infer_square,
                           .prepare = [](PrepareContext& c) { prepare_systems(c, {run_cholesky, false, false}); },
                           .strided_inputs = true,
                           .engine = Engine{.lower = lower_cholesky, .lanes = rows_of_matrices}};
  return op;
}

const OpDef& inverse_op() {
  static const OpDef op = {
      .name = "MatrixInverse",
      .signature = "input: T -> output: T; T: float",
      .attrs = {{"adjoint", false}},
      .infer = infer_square,
      .prepare = [](PrepareContext& c) { prepare_systems(c, {run_inverse, c.attr<bool>("adjoint")}); },
      .strided_inputs = true,
      .simplify = inverse_from_factors};
  return op;
}

const OpDef& solve_op() {
  static const OpDef op = {
      .name = "MatrixSolve",
      .signature = "matrix: T, rhs: T -> output: T; T: float",
      .attrs = {{"adjoint", false}},
      .infer = [](InferContext& c) { infer_system(c, false); },
      .prepare = [](PrepareContext& c) { prepare_systems(c, {run_solve, c.attr<bool>("adjoint")}); },
      .strided_inputs = true,
      .simplify = solve_from_factors};
  return op;
}

const OpDef& triangular_solve_op() {
  static const OpDef op = {.name = "MatrixTriangularSolve",
                           .signature = "matrix: T, rhs: T -> output: T; T: float",
                           .attrs = {{"lower", true}, {"adjoint", false}},
                           .infer = [](InferContext& c) { infer_system(c, true); },
                           .prepare = prepare_triangular_solve,
                           .strided_inputs = true,
                           .engine = Engine{.lower = lower_triangular_solve, .lanes = rows_of_batches}};
  return op;
}

const OpDef& log_determinant_op() {
  static const OpDef op = {.name = "LogMatrixDeterminant",
                           .signature = "input: T -> sign: T, log_abs_determinant: T; T: float",
                           .infer = infer_determinant,
                           .prepare =
                               [](PrepareContext& c) {
                                 prepare_systems(c,
                                                 {.solve = run_log_determinant, .has_sides = false, .result_axes = 0});
                               },
                           .strided_inputs = true,
                           .simplify = log_determinant_from_factors};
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

// The ops take only matrices, so a vector goes in as a column.
Output apply_solver(const OpDef& op, const Input& a, const Input& b, Attrs attrs) {
  const Output matrices = a.output_in(Inputs{a, b}.graph());
  const Output right = b.output_like(matrices);
  const bool is_vector = matrices.shape().rank() == 2 && right.shape().rank() == 1;
  const Output x = apply_op(op, {matrices, is_vector ? expand_dims(right, 1) : right}, std::move(attrs))[0];
  return is_vector ? squeeze(x, {1}) : x;
}

}  // namespace

void add_solve_ops(OpTable& ops) {
  for (const OpDef* op : {&cholesky_op(), &inverse_op(), &solve_op(), &triangular_solve_op(), &log_determinant_op(),
                          &determinant_op(), &cofactors_op()}) {
    ops.add(*op);
  }
}

}  // namespace detail

Output cholesky(Input a) { return apply_op(detail::cholesky_op(), {a})[0]; }

Output solve(Input a, Input b, SolveOptions options) {
  return detail::apply_solver(detail::solve_op(), a, b, {{"adjoint", options.adjoint}});
}

Output inverse(Input a) { return apply_op(detail::inverse_op(), {a})[0]; }

Output triangular_solve(Input a, Input b, TriangularSolveOptions options) {
  return detail::apply_solver(detail::triangular_solve_op(), a, b,
                              {{"lower", options.lower}, {"adjoint", options.adjoint}});
}

LogDeterminant log_determinant(Input a) {
  const Outputs outputs = apply_op(detail::log_determinant_op(), {a});
  return {outputs[0], outputs[1]};
}

Output determinant(Input a) { return apply_op(detail::determinant_op(), {a})[0]; }

}  // namespace symgrad
