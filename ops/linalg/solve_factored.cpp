#include "solve_factored.hpp"

#include <algorithm>
#include <numeric>

#include "../../autodiff/graph/node_data.hpp"
#include "solve_systems.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// Below this order, a second node costs about as much as a second factorisation.
constexpr int64_t least_shared_order = 8;

/// The factors of one matrix, as a row of float64: L and U by columns, the row of the matrix that each of their rows
/// came from, and the sign of that permutation.
struct Factors {
  DenseMatrix lu;
  double* rows;
  double* sign;

  template <class Number>
  static Number length(Number order) {
    return order * order + order + 1;
  }
  Factors(double* all, int64_t number, int64_t order)
      : lu{all + number * length(order), order, order}, rows(lu.data + order * order), sign(rows + order) {}
};

// In all these ops input 0 is the matrix, of which the users of the factors read only the shape.
Extents batch_of_matrices(const InferContext& c) { return {c.shape(0).begin(), c.shape(0).end() - 2}; }
Dims batch_of_matrices(const PrepareContext& c) { return {c.shape(0).begin(), c.shape(0).end() - 2}; }

void infer_factors(InferContext& c) {
  Extents shape = batch_of_matrices(c);
  shape.push_back(Factors::length(infer_order(c)));
  c.set(0, shape);
}

void prepare_factors(PrepareContext& c) {
  const int64_t order = c.shape(0)[-1];
  const MatrixSource matrices(c, 0, batch_of_matrices(c), false);
  const int64_t count = product(c.shape(0), 0, matrices.batch.size());
  c.for_ranges(count, system_cost(order, order), [=](const Task& task, int64_t first, int64_t last) {
    for (int64_t number = first; number < last; ++number) {
      const Factors factors(task.output<double>(0), number, order);
      matrices.load({task, DType::float64, number, {}, {}}, factors.lu);
      std::iota(factors.rows, factors.rows + order, 0.0);
      *factors.sign = order > 0 ? factor_lu(factors.lu, {factors.rows, order, 1}) : 1;
    }
  });
}

// Calls `use(system, factors)` for each matrix, with room for that many right-hand sides and one column more.
template <class Use>
void prepare_uses(PrepareContext& c, int64_t sides, const Use& use) {
  if (c.output_shape(0).elements() == 0) return;
  const int64_t order = c.shape(0)[-1];
  const int64_t place = c.scratch(order * (sides + 1) * size_of(DType::float64));
  const int64_t count = product(c.shape(0), 0, c.shape(0).rank() - 2);
  const double cost = sides > 0 ? system_cost(order, sides) : 10 * static_cast<double>(order + 1);
  c.for_ranges(count, cost,
               [=, dtype = c.dtype(0), input = c.inputs() - 1](const Task& task, int64_t first, int64_t last) {
                 for (int64_t number = first; number < last; ++number) {
                   // A DenseMatrix is never const, but nothing writes to these.
                   const Factors factors(const_cast<double*>(task.input<double>(input)), number, order);
                   use(System{task, dtype, number, factors.lu, {task.scratch<double>(place), order, sides}}, factors);
                 }
               });
}

// P A = L U, so A x = b is L U x = P b, and Aᵀ x = b is Uᵀ Lᵀ (P x) = b. Only for the first is `b` already permuted.
void substitute_factors(const System& system, const Factors& factors, bool adjoint) {
  const DenseMatrix& b = system.b;
  system.require_invertible();
  solve_triangle(system.a, adjoint ? Triangle::transposed_upper : Triangle::unit_lower, b);
  solve_triangle(system.a, adjoint ? Triangle::transposed_unit_lower : Triangle::upper, b);
  double* spare = b.data + b.rows * b.columns;
  for (int64_t column = 0; adjoint && column < b.columns; ++column) {
    std::copy_n(&b.at(0, column), b.rows, spare);
    for (int64_t i = 0; i < b.rows; ++i) b.at(static_cast<int64_t>(factors.rows[i]), column) = spare[i];
  }
  system.store(b);
}

void prepare_factored_solve(PrepareContext& c) {
  const bool adjoint = c.attr<bool>("adjoint");
  const MatrixSource sides(c, 1, batch_of_matrices(c), false);
  prepare_uses(c, c.shape(1)[-1], [=](const System& system, const Factors& factors) {
    sides.load(system, system.b, adjoint ? nullptr : factors.rows);
    substitute_factors(system, factors, adjoint);
  });
}

void prepare_factored_inverse(PrepareContext& c) {
  prepare_uses(c, c.shape(0)[-1], [adjoint = c.attr<bool>("adjoint")](const System& system, const Factors& factors) {
    const DenseMatrix& b = system.b;
    std::fill_n(b.data, b.rows * b.columns, 0.0);
    for (int64_t i = 0; i < b.rows; ++i) b.at(i, adjoint ? i : static_cast<int64_t>(factors.rows[i])) = 1;
    substitute_factors(system, factors, adjoint);
  });
}

void prepare_factored_log_determinant(PrepareContext& c) {
  prepare_uses(c, 0, [](const System& system, const Factors& factors) { system.store_log_determinant(*factors.sign); });
}

// The op of `whole`, with the factors as a further input.
OpDef user_of_factors(const OpDef& whole, const char* signature, void (*prepare)(PrepareContext&)) {
  return {.name = whole.name + "FromLu",
          .signature = signature,
          .attrs = whole.attrs,
          .infer = whole.infer,
          .prepare = prepare,
          .strided_inputs = true,
          .shape_only_inputs = 1};
}

std::optional<Outputs> with_factors(const OpDef& user, const Node& node) {
  static const OpDef factors = {.name = "LuFactors",
                                .signature = "matrix: T -> factors: float64; T: float",
                                .infer = infer_factors,
                                .prepare = prepare_factors,
                                .strided_inputs = true,
                                .engine = Engine{.never_fails = true}};
  Outputs inputs = node.inputs();
  if (known_less(type_of(inputs[0]).shape.back(), least_shared_order)) return {};
  inputs.push_back(apply_op(factors, {inputs[0]})[0]);
  return apply_op(user, inputs, Handles::node(node).attrs);
}

}  // namespace

std::optional<Outputs> solve_from_factors(const SimplifyContext& c) {
  static const OpDef op = user_of_factors(c.node.op(), "matrix: T, rhs: T, factors: float64 -> output: T; T: float",
                                          prepare_factored_solve);
  return with_factors(op, c.node);
}

std::optional<Outputs> inverse_from_factors(const SimplifyContext& c) {
  static const OpDef op =
      user_of_factors(c.node.op(), "matrix: T, factors: float64 -> output: T; T: float", prepare_factored_inverse);
  return with_factors(op, c.node);
}

std::optional<Outputs> log_determinant_from_factors(const SimplifyContext& c) {
  static const OpDef op = user_of_factors(c.node.op(), "matrix: T, factors: float64 -> sign: T, log_abs: T; T: float",
                                          prepare_factored_log_determinant);
  return with_factors(op, c.node);
}

}  // namespace symgrad::detail
