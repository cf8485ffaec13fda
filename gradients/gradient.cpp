#include "gradient.hpp"

#include "../autodiff/graph/node_data.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/array/gather.hpp"
#include "../ops/array/join.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/segment/segment.hpp"
#include "../ops/segment/segment_parts.hpp"

namespace symgrad {

struct Gradient::Parts {
  Output values;
  std::optional<IndexedSlices> sparse = {};
  std::optional<Output> dense = {};
  std::optional<Node> made_dense_by = {};
};

Gradient::Gradient(Output dense) : parts_(std::make_shared<Parts>(Parts{dense, {}, dense})) { dense.node(); }

Gradient::Gradient(IndexedSlices sparse) : parts_(std::make_shared<Parts>(Parts{sparse.values, sparse})) {
  Inputs{sparse.values, sparse.indices, sparse.dense_shape}.outputs();
  const Shape values = sparse.values.shape();
  const Shape indices = sparse.indices.shape();
  const bool fits = values.rank() > 0 && indices.rank() == 1 && sparse.dense_shape.shape() == Shape{values.rank()} &&
                    (values[0] == indices[0] || values[0] == any || indices[0] == any);
  if (!fits || !detail::is_index(sparse.indices.dtype()) || !detail::is_index(sparse.dense_shape.dtype())) {
    detail::fail(
        "IndexedSlices needs a row of values for each integer index, and an extent for each axis, but has {}, {} and "
        "{}",
        to_string(sparse.values), to_string(sparse.indices), to_string(sparse.dense_shape));
  }
}

bool Gradient::is_sparse() const { return parts_->sparse.has_value(); }

Graph Gradient::graph() const { return parts_->values.graph(); }

DType Gradient::dtype() const { return parts_->values.dtype(); }

IndexedSlices Gradient::slices() const {
  if (!parts_->sparse) detail::fail("the gradient {} is dense, and has no slices", to_string(parts_->values));
  return *parts_->sparse;
}

Output Gradient::dense() const {
  // A conversion that was built inside a branch has moved there.
  if (!parts_->dense || (is_sparse() && detail::Handles::value(*parts_->dense).node->is_sealed)) {
    const auto [values, indices, shape] = slices();
    parts_->dense = unsorted_segment_sum(values, indices, gather(shape, 0));
  }
  return *parts_->dense;
}

Gradient Gradient::scaled(Input factor) const {
  if (const std::optional<Node> cause = made_dense_by()) return detail::blame_if_dense(dense() * factor, *cause);
  const auto [values, indices, shape] = slices();
  if (factor.output_like(values).shape().rank() > 0) detail::fail("a sparse gradient can be scaled only by a scalar");
  return IndexedSlices{values * factor, indices, shape};
}

Gradient Gradient::plus(const Gradient& other) const {
  if (const std::optional<Node> cause = (is_sparse() ? other : *this).made_dense_by())
    return detail::blame_if_dense(dense() + other.dense(), *cause);
  const IndexedSlices a = slices();
  const IndexedSlices b = other.slices();
  const DType dtype = a.indices.dtype() == b.indices.dtype() ? a.indices.dtype() : DType::int64;
  return IndexedSlices{concat({a.values, b.values}, 0), concat({cast(a.indices, dtype), cast(b.indices, dtype)}, 0),
                       a.dense_shape};
}

Gradient Gradient::merged() const {
  if (!is_sparse()) return *this;
  const auto [values, indices, shape] = slices();
  if (indices.node().op().engine->sorted_indices.output == indices.slot()) return *this;
  const SparseSegmentGrad sums =
      sparse_segment_sum_grad_v2(values, indices, range(0, dim(indices, 0)), detail::as_table_rows(gather(shape, 0)));
  return IndexedSlices{sums.output, sums.sorted_unique_indices, shape};
}

std::optional<Node> Gradient::made_dense_by() const {
  if (is_sparse()) return {};
  return parts_->made_dense_by.value_or(parts_->values.node());
}

Gradient detail::blame_if_dense(const Gradient& gradient, const Node& node) {
  if (gradient.is_sparse() || gradient.parts_->made_dense_by) return gradient;
  const Gradient blamed = gradient.dense();
  blamed.parts_->made_dense_by = node;
  return blamed;
}

}  // namespace symgrad
