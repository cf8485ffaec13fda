#include "lu.hpp"

#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../array/shape.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../reduce/reduce.hpp"
#include "factorize/kernels.hpp"
#include "factorize/lowerings.hpp"
#include "factorize/matrix_kernel.hpp"
#include "matrix_ops.hpp"

namespace symgrad::detail {
namespace {

/// P A = L U. All four are batches of matrices.
struct LuFactors {
  Output triangles;  // U, with 1 for a pivot of zero, and L below it.
  Output rows;       // The permutation P: for each row of L U, its row of A. It is a column of floats.
  Output pivots;     // The diagonal of U, as a column.
  Output sign;       // The determinant's sign: 1, -1 or 0.
};

void infer_lu(InferContext& c) {
  infer_square(c);
  c.set(1, with_last_axes(c.shape(0), {infer_order(c), 1}));
  c.set(2, with_last_axes(c.shape(0), {infer_order(c), 1}));
  c.set(3, with_last_axes(c.shape(0), {1, 1}));
}

// A float32 matrix is factored in float64, and its factors stay so, unless it is known to be large.
LuFactors factors_of(const Output& a) {
  static const OpDef op = {.name = "LuFactors",
                           .signature = "matrix: T -> triangles: T, rows: T, pivots: T, sign: T; T: float",
                           .infer = infer_lu,
                           .prepare = prepare_lu,
                           .strided_inputs = true,
                           .engine = factorisation_engine(lower_lu)};
  const bool is_large = known_less(most_widened_order, type_of(a).shape.back());
  const Outputs outputs = apply_op(op, {is_large ? a : cast<double>(a)});
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

constexpr const char* singular_message = "matrix {1} of the batch is not invertible";

// A solve with no right-hand sides has no wrong result to refuse.
void prepare_invertible(PrepareContext& c) {
  if (c.shape(0).elements() > 0) prepare_check(c, singular_message);
}

bool lower_invertible(LowerContext& c) { return c.shape(0).elements() > 0 && lower_check(c, singular_message); }

// Passes on `x`, but fails the run if a matrix is singular. It is a node of its own, since code that runs a matrix in
// each lane cannot fail.
Output if_invertible(const Output& x, const LuFactors& factors) {
  static const OpDef op = {.name = "RequireInvertible",
                           .signature = "input: T, is_invertible: bool -> output: T",
                           .infer = same_as_input,
                           .prepare = prepare_invertible,
                           .engine = Engine{.lower = lower_invertible}};
  return apply_op(op, {x, not_equal(factors.sign, 0)})[0];
}

}  // namespace

Output solve_by_lu(const Output& a, const Output& b, bool adjoint, IfSingular if_singular) {
  static const OpDef op = {.name = "LuSolve",
                           .signature = "triangles: T, rows: T, rhs: T -> output: T; T: float",
                           .attrs = {{"adjoint", false}},
                           .infer = infer_system,
                           .prepare = prepare_lu_solve,
                           .strided_inputs = true,
                           .engine = factorisation_engine(lower_lu_solve)};
  const LuFactors factors = factors_of(a);
  const Output sides = cast(b, factors.triangles.dtype());
  const Output x = cast(apply_op(op, {factors.triangles, factors.rows, sides}, {{"adjoint", adjoint}})[0], a.dtype());
  return if_singular == IfSingular::fail ? if_invertible(x, factors) : x;
}

LogDeterminant log_determinant_by_lu(const Output& a) {
  const LuFactors factors = factors_of(a);
  const Output log_abs = reduce_sum(log(abs(cast<double>(factors.pivots))), {.axes = {-2, -1}});
  return {cast(squeeze(factors.sign, {-2, -1}), a.dtype()), cast(log_abs, a.dtype())};
}

}  // namespace symgrad::detail
