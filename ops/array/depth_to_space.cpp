#include "depth_to_space.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/elementwise.hpp"
#include "dims.hpp"
#include "moved_axes.hpp"
#include "shape.hpp"

namespace symgrad::detail {
namespace {

// The "wide" value has large spatial extents, and the "deep" one many channels. Each is a reshape of the same finer
// axes in a different order: the batch, the blocks, the offsets within a block, and the channels.
struct DepthBlocks {
  std::vector<Input> wide, deep;  // The extents of the two values.
  // [batch, blocks 1, offset 1, blocks 2, offset 2, ..., channels], which reshapes to the wide value.
  std::vector<Input> parts;
  std::vector<int> order;  // The permutation of `parts` that reshapes to the deep value.
};

DepthBlocks depth_blocks(std::string_view function, const Output& x, bool is_deep, std::int64_t block,
                         DepthOrder order) {
  constexpr int most_axes = (max_internal_rank - 2) / 2;
  const int axes = x.shape().rank() - 2;
  if (axes < 1 || axes > most_axes)
    fail("{} needs [batch, from 1 to {} spatial axes, channels], not {}", function, most_axes, to_string(x));
  std::int64_t volume = 1;
  for (int axis = 0; axis < axes; ++axis) {
    if (block < 1 || __builtin_mul_overflow(volume, block, &volume))
      fail("{} cannot have a block of {}", function, block);
  }
  DepthBlocks b = {dims_of(x), dims_of(x), {}, {0}};
  // An extent that only the run knows is checked by the reshape.
  const auto divided = [&](int axis, std::int64_t divisor) -> Input {
    const std::int64_t extent = x.shape()[axis];
    if (extent == any) return floor_div(dim(x, axis), divisor);
    if (extent % divisor != 0) fail("{}: axis {} of {} is no multiple of {}", function, axis, to_string(x), divisor);
    return extent / divisor;
  };
  if (is_deep) b.wide.back() = divided(axes + 1, volume);
  if (!is_deep) b.deep.back() = product_of({b.wide.back(), volume});
  b.parts = {b.wide[0]};
  for (int axis = 1; axis <= axes; ++axis) {
    if (is_deep) b.wide[axis] = product_of({b.deep[axis], block});
    if (!is_deep) b.deep[axis] = divided(axis, block);
    b.parts.insert(b.parts.end(), {b.deep[axis], block});
    b.order.insert(b.order.begin() + axis, 2 * axis - 1);
    b.order.push_back(2 * axis);
  }
  b.parts.push_back(b.wide.back());
  b.order.insert(order == DepthOrder::blocks_first ? b.order.end() : b.order.end() - axes, 2 * axes + 1);
  return b;
}

}  // namespace

Output depth_as_space(const Input& x, std::int64_t block, DepthOrder order) {
  const DepthBlocks b = depth_blocks("depth_to_space", x.output(), true, block, order);
  std::vector<Input> parts;
  for (const int axis : b.order) parts.push_back(b.parts[axis]);
  return reshape(transpose(reshape(x, parts), inverse_of(b.order)), b.wide);
}

Output space_as_depth(const Input& x, std::int64_t block, DepthOrder order) {
  const DepthBlocks b = depth_blocks("space_to_depth", x.output(), false, block, order);
  return reshape(transpose(reshape(x, b.parts), b.order), b.deep);
}

}  // namespace symgrad::detail
