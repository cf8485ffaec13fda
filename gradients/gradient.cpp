#include "gradient.hpp"

#include "../autodiff/graph/node_data.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/array/gather.hpp"
#include "../ops/array/join.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/elementwise/short_floats.hpp"
#include "../ops/segment/segment.hpp"
#include "../ops/segment/segment_parts.hpp"
#include "gradient_parts.hpp"

namespace symgrad {

using detail::Handles;

/// Copies share it, so that they build the conversion only once.
struct Gradient::Sparse {
  IndexedSlices slices;
  std::optional<Output> dense = {};
};

Gradient::Gradient(Output dense) : values_(std::move(dense)) { Handles::value(values_); }

Gradient::Gradient(IndexedSlices sparse) : values_(sparse.values), sparse_(std::make_shared<Sparse>(Sparse{sparse})) {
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

const Output& Gradient::values() const {
  if (Handles::is_empty(values_)) detail::throw_moved_from();
  return values_;
}

bool Gradient::is_sparse() const {
  values();
  return sparse_ != nullptr;
}

Graph Gradient::graph() const { return values().graph(); }

DType Gradient::dtype() const { return values().dtype(); }

IndexedSlices Gradient::slices() const {
  if (!is_sparse()) detail::fail("the gradient {} is dense, and has no slices", to_string(values_));
  return sparse_->slices;
}

Output Gradient::dense() const {
  if (!is_sparse()) return values_;
  // A conversion that was built inside a body has moved into that body's graph, and so must be built again.
  if (!sparse_->dense || Handles::value(*sparse_->dense).node->is_sealed) {
    const auto [values, indices, shape] = slices();
    sparse_->dense = unsorted_segment_sum(values, indices, gather(shape, 0));
  }
  return *sparse_->dense;
}

Gradient Gradient::scaled(Input factor) const {
  if (const std::optional<Node> cause = made_dense_by()) return detail::blame_if_dense(dense() * factor, *cause);
  const auto [values, indices, shape] = slices();
  if (factor.output_like(values).shape().rank() > 0) detail::fail("a sparse gradient can be scaled only by a scalar");
  return IndexedSlices{values * factor, indices, shape};
}

Gradient Gradient::plus(const Gradient& other) const {
  if (detail::is_short_float(dtype()) && other.dtype() == dtype()) {
    const Gradient first = detail::cast_gradient(*this, DType::float32);
    return detail::cast_gradient(first.plus(detail::cast_gradient(other, DType::float32)), dtype());
  }
  if (const Gradient& first_dense = is_sparse() ? other : *this; !first_dense.is_sparse()) {
    Gradient sum = dense() + other.dense();
    sum.made_dense_by_ = &first_dense.dense_cause();
    return sum;
  }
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

detail::NodeData& Gradient::dense_cause() const {
  return made_dense_by_ != nullptr ? *made_dense_by_ : *Handles::value(values_).node;
}

std::optional<Node> Gradient::made_dense_by() const {
  if (is_sparse()) return {};
  return Handles::wrap(Handles::graph(values_), dense_cause());
}

Gradient detail::cast_gradient(const Gradient& gradient, DType dtype) {
  if (gradient.dtype() == dtype) return gradient;
  const auto converted = [&](const Output& values) { return cast(unrounded(values), dtype); };
  if (const std::optional<Node> cause = gradient.made_dense_by())
    return blame_if_dense(converted(gradient.dense()), *cause);
  const auto [values, indices, shape] = gradient.slices();
  return IndexedSlices{converted(values), indices, shape};
}

Gradient detail::blame_if_dense(const Gradient& gradient, const Node& node) {
  Gradient blamed = gradient;
  if (!blamed.is_sparse() && blamed.made_dense_by_ == nullptr) blamed.made_dense_by_ = &Handles::node(node);
  return blamed;
}

}  // namespace symgrad
