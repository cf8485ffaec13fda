#include "moved_axes.hpp"

#include <algorithm>
#include <numeric>

#include "shape.hpp"

namespace symgrad::detail {

Output with_axis_moved(const Output& x, int from, int to) {
  if (from == to) return x;
  const Shape shape = x.shape();
  std::vector<int> order(shape.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  std::vector<int> long_axes = order;
  std::erase_if(long_axes, [&](int axis) { return shape[axis] == 1; });
  if (!std::ranges::is_sorted(long_axes)) return transpose(x, order);
  const std::vector<Input> own = dims_of(x);
  std::vector<Input> extents;
  for (const int axis : order) extents.push_back(own[axis]);
  return reshape(x, extents);
}

Output with_axes_joined(const Output& x, int axis) {
  std::vector<Input> extents = dims_of(x);
  extents[axis] = product_of({extents[axis], extents[axis + 1]});
  extents.erase(extents.begin() + axis + 1);
  return reshape(x, extents);
}

Output with_trailing_axes(Output x, int count) {
  for (int i = 0; i < count; ++i) x = expand_dims(x, -1);
  return x;
}

std::vector<int> inverse_of(const std::vector<int>& permutation) {
  std::vector<int> inverse(permutation.size());
  for (int axis = 0; axis < std::ssize(permutation); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

}  // namespace symgrad::detail
