#include <cmath>
#include <numbers>

#include "../../array/fill.hpp"
#include "../../array/join.hpp"
#include "../../array/slice.hpp"
#include "../../control/while_loop.hpp"
#include "../../elementwise/check.hpp"
#include "../../elementwise/elementwise.hpp"
#include "../../op_table.hpp"
#include "../../reduce/reduce.hpp"
#include "../diagonal.hpp"
#include "../matmul.hpp"
#include "../solve.hpp"
#include "each_matrix.hpp"
#include "gradient_ops.hpp"
#include "kernels/columns.hpp"
#include "kernels/exponential.hpp"
#include "spectral.hpp"

namespace symgrad::detail {
namespace spectral {
namespace {

// The highest order of a derivative. Memory doubles with each order.
constexpr int most_directions = 12;

void infer_exponential(InferContext& c) {
  infer_square(c);
  if (c.inputs() - 1 > most_directions) c.fail("derivatives go up to the order {}", most_directions);
  for (int i = 1; i < c.inputs(); ++i) c.same(c.shape(0), c.shape(i), "the shapes of the matrices");
}

// The exponential of the transpose is the transpose of the exponential, so the column-major kernel can read row-major
// matrices as they are.
void prepare_exponential(PrepareContext& c) {
  const int directions = c.inputs() - 1;
  const Jet shape = {nullptr, c.shape(0)[-1], int64_t{1} << directions};
  if (shape.order == 0) return;
  // The exponential takes about 10 matrix products, and each direction triples them.
  const double products = 10 * std::pow(3, directions);
  const double flops = 2 * products * std::pow(shape.order, 3);
  const WorkPlan plan = {shape.size() + Memory::padding + exponential_memory(shape), flops, 25 * products + flops / 50};
  for_each_matrix(c, plan, [=](Work work) {
    const Jet a = {work.memory.take(shape.size()), shape.order, shape.parts};
    const Matrix result = a[a.parts - 1];
    if (directions > 1) std::fill_n(a.data, a.size(), 0.0);
    work.load(0, a[0], true);
    bool is_zero = false;  // A gradient of zeros stays so, even where the exponential overflows.
    for (int i = 0; i < directions; ++i) {
      const Matrix direction = a[int64_t{1} << i];
      work.load(1 + i, direction, true);
      is_zero = is_zero || vectorised().largest(direction.data, a.order * a.order) == 0;
    }
    if (is_zero || !exponentiate(a, work.team, work.memory)) result.fill(is_zero ? 0 : NAN);
    work.store(0, work.dtype, result, true);
  });
}

// The sum of the elements' absolute values, which bounds the norm, as a 1 by 1 matrix.
Output sum_of_magnitudes(const Output& a) {
  return stop_gradient(reduce_sum(abs(a), {.axes = {-2, -1}, .keep_dims = true}));
}

// The kernel's scaling and squaring, built from ops.
Output exponential_by_loop(const Output& a) {
  const Output size = sum_of_magnitudes(a);
  const Output is_valid = is_finite(size);
  const Output needed = ceil(log(where(is_valid, size, 0)) / std::numbers::ln2) + 2;
  const Output squarings = maximum(needed, 0);
  const Output x = where(is_valid, a, 0) * pow(2, -squarings);
  const Output identity = eye(a.graph(), dim(a, -1), a.dtype());
  const Output square = matmul(x, x);
  const auto pade_half_sum = [&](int first) {
    Output sum = pade[first + 6] * square + pade[first + 4] * identity;
    for (const int i : {first + 2, first}) sum = matmul(sum, square) + pade[i] * identity;
    return sum;
  };
  const Output odd = matmul(x, pade_half_sum(1));
  const Output start = with_checked_shape(solve(pade_half_sum(0) - odd, 2 * odd), shape_of(a));
  const auto goes_on = [](const Outputs& carry) { return reduce_any(carry[2] > 0); };
  const auto step = [&](const Outputs& carry) {
    const Output is_far = reduce_any(carry[0] * identity < -0.5, {.axes = {-1}, .keep_dims = true});
    const Output ones = where(is_far, 0, carry[1]);
    const Output y = carry[0] + (carry[1] - ones) * identity;
    const Output squared = matmul(y, y) + (ones + matrix_transpose(ones)) * y;
    return Outputs{where(carry[2] > 0, squared, y), ones, carry[2] - 1};
  };
  const Output ones = ones_like(reduce_sum(a, {.axes = {-1}, .keep_dims = true}));
  const Outputs last = while_loop(goes_on, step, {start, ones, squarings});
  return where(is_valid, last[0] + last[1] * identity, NAN);
}

// The upper right block of f([[A, E], [0, A]]) is the derivative of f at A along E.
Output derivative_by_blocks(Outputs matrices) {
  if (matrices.size() == 1) return exponential_by_loop(matrices[0]);
  const Output size = sum_of_magnitudes(matrices.back());
  const Output direction = divide_no_nan(matrices.back(), size);
  const Output zeros = zeros_like(direction);
  matrices.pop_back();
  for (Output& block : matrices) {
    const Output corner = &block == matrices.data() ? direction : zeros;
    block = concat({concat({block, corner}, -1), concat({zeros, block}, -1)}, -2);
  }
  const Output order = dim(direction, -1);
  const Output corner = slice(derivative_by_blocks(matrices), {ellipsis, Slice{.stop = order}, Slice{.start = order}});
  return multiply_no_nan(with_checked_shape(corner, shape_of(direction)), size);
}

// For export only: TensorFlow no longer has the op.
Outputs expand_exponential(const Node& node) {
  Outputs wide;
  for (const Output& input : node.inputs()) wide.push_back(cast<double>(input));
  return {cast(derivative_by_blocks(wide), node.inputs()[0].dtype())};
}

OpDef make_exponential_op(const char* name, const char* signature) {
  return {.name = name,
          .signature = signature,
          .infer = infer_exponential,
          .prepare = prepare_exponential,
          .expand = expand_exponential};
}

const OpDef& exponential_op() {
  static const OpDef op = make_exponential_op("MatrixExponential", "input: T -> output: T; T: float");
  return op;
}

const OpDef& exponential_derivative_op() {
  static const OpDef op = make_exponential_op("MatrixExponentialDerivative", "matrices: N*T -> output: T; T: float");
  return op;
}

}  // namespace
}  // namespace spectral

void add_matrix_exp_ops(OpTable& ops) {
  ops.add(spectral::exponential_op());
  ops.add(spectral::exponential_derivative_op());
}

Output matrix_exponential(const Input& a) { return apply_op(spectral::exponential_op(), {a})[0]; }

Output exponential_derivative(const Outputs& matrices) {
  return apply_op(spectral::exponential_derivative_op(), matrices)[0];
}

}  // namespace symgrad::detail
