#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "../tensor/tensor.hpp"
#include "strided_copy.hpp"

namespace symgrad {

Tensor Tensor::transpose(const std::vector<int>& permutation, Location location) const {
  const int rank = shape_.rank();
  std::vector<int> reversed(rank);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  std::vector<int> axes = permutation.empty() ? reversed : permutation;
  for (int& axis : axes) axis += axis < 0 ? rank : 0;
  if (!std::ranges::is_permutation(axes, reversed)) {
    throw InvalidArgument(detail::located(location, fmt::format("{} is not an order of the axes of a tensor of {}",
                                                                permutation, detail::describe(dtype_, shape_))));
  }
  const detail::Dims all_strides = detail::row_major_strides(shape_);
  detail::Dims extents;
  detail::Dims strides;
  for (const int axis : axes) {
    extents.push_back(shape_[axis]);
    strides.push_back(all_strides[axis]);
  }
  Tensor result = detail::allocate_tensor(dtype_, Shape::of(extents));
  const detail::StridedCopy copy(dtype_, result.shape_, detail::row_major_strides(result.shape_), strides);
  copy.run(result.data_.get(), data_.get());
  return result;
}

}  // namespace symgrad
