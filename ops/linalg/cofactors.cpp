#include "cofactors.hpp"

#include "../array/shape.hpp"
#include "../elementwise/elementwise.hpp"
#include "../reduce/reduce.hpp"
#include "cofactors_kernel.hpp"
#include "diagonal.hpp"
#include "matmul.hpp"
#include "matrix_ops.hpp"
#include "solve.hpp"

namespace symgrad::detail {
namespace {

void infer_cofactors(InferContext& c) {
  infer_order(c);
  for (int i = 1; i < c.inputs(); ++i) c.same(c.shape(0), c.shape(i), "the shapes of the matrices");
  c.set(0, c.shape(0));
}

// Aᵀ C = det(A) I, differentiated along each of the directions E, gives Aᵀ C' = det' I - Σ Eᵀ (C without that E).
Output cofactors_by_inverse(const Output& inverse_of_a, const Output& determinant_of_a, const Outputs& directions) {
  if (directions.empty()) return determinant_of_a * matrix_transpose(inverse_of_a);
  Outputs terms;
  Output lower;
  for (auto direction = directions.begin(); direction != directions.end(); ++direction) {
    Outputs others(directions.begin(), direction);
    others.insert(others.end(), direction + 1, directions.end());
    lower = cofactors_by_inverse(inverse_of_a, determinant_of_a, others);
    terms.push_back(matmul(*direction, lower, {.transpose_a = true}));
  }
  const Output slope = reduce_sum(lower * directions.back(), {.axes = {-2, -1}, .keep_dims = true});
  return slope * matrix_transpose(inverse_of_a) - matmul(inverse_of_a, add_n(terms), {.transpose_a = true});
}

// For export only: TensorFlow has no op for cofactors. The terms cancel near a singular matrix, hence float64.
Outputs expand_cofactors(const Node& node) {
  Outputs wide;
  for (const Output& input : node.inputs()) wide.push_back(cast<double>(input));
  const Output value = as_1_by_1(determinant(wide[0]));
  const Output result = cofactors_by_inverse(inverse(wide[0]), value, {wide.begin() + 1, wide.end()});
  return {cast(result, node.inputs()[0].dtype())};
}

}  // namespace

const OpDef& cofactors_op() {
  static const OpDef op = {.name = "MatrixCofactors",
                           .signature = "matrices: N*T -> output: T; T: float",
                           .infer = infer_cofactors,
                           .prepare = prepare_cofactors,
                           .expand = expand_cofactors};
  return op;
}

Output cofactors(const Outputs& matrices) { return apply_op(cofactors_op(), matrices)[0]; }

}  // namespace symgrad::detail
