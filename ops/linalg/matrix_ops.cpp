#include "matrix_ops.hpp"

#include "../array/shape.hpp"
#include "matmul_kernel.hpp"

namespace symgrad::detail {

Extent infer_order(const InferContext& c) {
  c.require_rank_at_least(0, 2);
  return c.same(c.shape(0)[c.rank(0) - 2], c.shape(0).back(), "a square matrix is needed, but the last two extents");
}

Extents with_last_axes(const Extents& matrices, const Extents& last) {
  Extents shape(matrices.begin(), matrices.end() - 2);
  for (const Extent extent : last) shape.push_back(extent);
  return shape;
}

Output as_1_by_1(const Output& scalars) { return expand_dims(expand_dims(scalars, -1), -1); }

void infer_square(InferContext& c) {
  const Extent order = infer_order(c);
  c.set(0, with_last_axes(c.shape(0), {order, order}));
}

void infer_system(InferContext& c) {
  const Extent order = infer_order(c);
  c.require_rank_at_least(c.inputs() - 1, 2);
  const Extents& a = c.shape(0);
  const Extents& b = c.shape(c.inputs() - 1);
  Extents shape = c.broadcast(with_last_axes(a, {}), with_last_axes(b, {}));
  shape.append({c.same(b.end()[-2], order, "the rows of rhs and of the matrix"), b.back()});
  c.set(0, shape);
}

Engine factorisation_engine(bool (*lower)(LowerContext&)) {
  return {.lower = lower, .lanes = rows_of_batches, .prefers_lanes = true, .never_fails = true};
}

}  // namespace symgrad::detail
