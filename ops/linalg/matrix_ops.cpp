#include "matrix_ops.hpp"

#include "../../autodiff/graph/forms.hpp"

namespace symgrad::detail {
namespace {

bool rows_of_matrices(RowContext& c) {
  if (c.output_shape().size() <= 2) return false;
  for (int i = 0; i < c.inputs(); ++i) {
    if (!c.split_unless_broadcast(i)) return false;
  }
  return splits_any_input(c);
}

}  // namespace

Extent infer_order(const InferContext& c) {
  c.require_rank_at_least(0, 2);
  return c.same(c.shape(0)[c.rank(0) - 2], c.shape(0).back(), "a square matrix is needed, but the last two extents");
}

Extents with_matrices(Extents shape, Extent rows, Extent columns) {
  shape.end()[-2] = rows;
  shape.back() = columns;
  return shape;
}

void infer_square(InferContext& c) {
  const Extent order = infer_order(c);
  c.set(0, with_matrices(c.shape(0), order, order));
}

void infer_system(InferContext& c) {
  const Extent order = infer_order(c);
  c.require_rank_at_least(c.inputs() - 1, 2);
  const Extents& a = c.shape(0);
  const Extents& b = c.shape(c.inputs() - 1);
  Extents shape = c.broadcast(Extents(a.begin(), a.end() - 2), Extents(b.begin(), b.end() - 2));
  shape.append({c.same(b.end()[-2], order, "the rows of rhs and of the matrix"), b.back()});
  c.set(0, shape);
}

Engine factorisation_engine(bool (*lower)(LowerContext&)) {
  return {.lower = lower, .lanes = rows_of_matrices, .prefers_lanes = true, .never_fails = true};
}

}  // namespace symgrad::detail
