#include "vector_products.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../array/join.hpp"
#include "../array/moved_axes.hpp"
#include "../array/operands.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../reduce/reduce.hpp"
#include "matmul.hpp"

namespace symgrad::detail {
namespace {

// `dot` for a `b` of rank 3 or more, whose other axes become the columns of one matrix.
Output dot_with_stack(const Output& a, const Output& b) {
  const int summed = b.shape().rank() - 2;
  const Output summed_first = with_axis_moved(b, summed, 0);
  const std::vector<Input> columns = dims_of(summed_first, 1);
  std::vector<Input> extents = dims_of(a, 0, a.shape().rank() - 1);
  extents.insert(extents.end(), columns.begin(), columns.end());
  return reshape(matmul(a, reshape(summed_first, {dim(b, summed), product_of(columns)})), extents);
}

Outputs three_components(const Output& x) {
  const Shape shape = x.shape();
  if (shape.rank() == 0 || (shape[-1] != 3 && shape[-1] != any)) {
    fail("cross needs a last axis of extent 3, but was given {}", to_string(x));
  }
  if (shape[-1] == 3) return unstack(x, -1);
  std::vector<Input> extents = dims_of(x, 0, shape.rank() - 1);
  extents.emplace_back(3);
  return unstack(with_checked_shape(x, extents), -1);
}

}  // namespace

Output dot_product(const Input& a, const Input& b) {
  const Outputs operands = operands_alike(a, b);
  const Output& x = operands[0];
  const Output& y = operands[1];
  if (x.shape().rank() == 0 || y.shape().rank() == 0) return x * y;
  const std::int64_t left = x.shape()[-1];
  const std::int64_t right = y.shape()[y.shape().rank() == 1 ? 0 : -2];
  if (left != right && left != any && right != any) {
    fail("dot: the inner dimensions differ ({} and {}) for {} and {}", left, right, to_string(x), to_string(y));
  }
  // A sum of products fuses with its neighbours, unlike a `matmul`. The check stops `*` from broadcasting a length of
  // 1.
  if (x.shape().rank() == 1 && y.shape().rank() == 1) return reduce_sum(x * with_checked_shape(y, shape_of(x)));
  return y.shape().rank() <= 2 ? matmul(x, y) : dot_with_stack(x, y);
}

Output outer_product(const Input& a, const Input& b) {
  const Outputs operands = operands_alike(a, b);
  const Output column = reshape(operands[0], {element_count(operands[0]), 1});
  return column * reshape(operands[1], {element_count(operands[1])});
}

Output cross_product(const Input& a, const Input& b) {
  const Outputs operands = operands_alike(a, b);
  const Outputs u = three_components(operands[0]);
  const Outputs v = three_components(operands[1]);
  return stack({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]}, -1);
}

}  // namespace symgrad::detail
