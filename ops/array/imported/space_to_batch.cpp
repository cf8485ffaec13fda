#include "../../../autodiff/graph/node_data.hpp"
#include "../../elementwise/elementwise.hpp"
#include "../../op_table.hpp"
#include "../dims.hpp"
#include "../gather.hpp"
#include "../moved_axes.hpp"
#include "../pad.hpp"
#include "../slice.hpp"
#include "imported.hpp"

namespace symgrad::detail {
namespace {

constexpr int most_block_axes = (max_internal_rank - 2) / 2;

// Checks and returns input 1, the extents of a block. Input 2 has two margins, paddings or crops, for each of its axes.
Dims checked_block(InferContext& c) {
  c.require_rank(1, 1);
  const Dims block = c.fixed_ints(1);
  if (block.empty() || block.size() > most_block_axes) c.fail("a block must have from 1 to {} axes", most_block_axes);
  if (std::ranges::min(block) < 1) c.fail("the extents of a block must be positive");
  c.require_rank_at_least(0, 1 + block.size());
  c.same(c.shape(2), {block.size(), 2}, "the shapes that the margins have and need");
  const Ints margins = c.ints(2);
  for (int i = 0; i < margins.size(); ++i) {
    if (known_less(margins[i], 0)) c.fail("the margin {} is negative", margins[i].value());
  }
  return block;
}

Extent whole_blocks(const InferContext& c, Extent extent, std::int64_t block) {
  if (extent.is_known() && extent.value() % block != 0) c.fail("{} is not a multiple of {}", extent.value(), block);
  return exact_div(extent, block);
}

void infer_space_to_batch(InferContext& c) {
  const Dims block = checked_block(c);
  const Ints margins = c.ints(2);
  Extents shape = c.shape(0);
  for (int i = 0; i < block.size(); ++i) {
    shape[0] = shape[0] * block[i];
    shape[1 + i] = whole_blocks(c, shape[1 + i] + margins[2 * i] + margins[2 * i + 1], block[i]);
  }
  c.set(0, shape);
}

void infer_batch_to_space(InferContext& c) {
  const Dims block = checked_block(c);
  const Ints margins = c.ints(2);
  Extents shape = c.shape(0);
  for (int i = 0; i < block.size(); ++i) {
    shape[0] = whole_blocks(c, shape[0], block[i]);
    shape[1 + i] = shape[1 + i] * block[i] - margins[2 * i] - margins[2 * i + 1];
    if (known_less(shape[1 + i], 0)) c.fail("the crops exceed axis {}", 1 + i);
  }
  c.set(0, shape);
}

// The permutation from [batch, blocks 1, offset 1, blocks 2, offset 2, ..., rest] to [offsets, batch, blocks, rest].
std::vector<int> offsets_first(int axes) {
  std::vector<int> order;
  for (int i = 0; i < axes; ++i) order.push_back(2 + 2 * i);
  order.push_back(0);
  for (int i = 0; i <= axes; ++i) order.push_back(1 + 2 * i);
  return order;
}

// `margins` extended with zeros to a pair for every axis of `x`.
Output all_margins(const Output& x, const Output& margins, int axes) {
  return pad(cast<std::int64_t>(margins), {{1, x.shape().rank() - 1 - axes}, {0, 0}});
}

Outputs expand_space_to_batch(const Node& node) {
  const Outputs inputs = node.inputs();
  const std::vector<int> block = fixed_axes(inputs[1], 0);
  const auto axes = static_cast<int>(block.size());
  const Output padded = pad(inputs[0], all_margins(inputs[0], inputs[2], axes));
  std::vector<Input> result = dims_of(padded);
  std::vector<Input> split = {result[0]};
  for (int i = 0; i < axes; ++i) {
    result[0] = product_of({result[0], block[i]});
    result[1 + i] = floor_div(dim(padded, 1 + i), block[i]);
    split.insert(split.end(), {result[1 + i], block[i]});
  }
  split.push_back(product_of(dims_of(padded, 1 + axes)));
  return {reshape(transpose(reshape(padded, split), offsets_first(axes)), result)};
}

Outputs expand_batch_to_space(const Node& node) {
  const Outputs inputs = node.inputs();
  const Output& x = inputs[0];
  const std::vector<int> extents = fixed_axes(inputs[1], 0);
  const auto axes = static_cast<int>(extents.size());
  std::vector<Input> split(extents.begin(), extents.end());
  std::vector<Input> whole = dims_of(x);
  whole[0] = floor_div(dim(x, 0), product_of(split));
  split.insert(split.end(), whole.begin(), whole.begin() + 1 + axes);
  split.push_back(product_of(dims_of(x, 1 + axes)));

  const Output margins = reshape(cast<std::int64_t>(inputs[2]), {-1});
  std::vector<Input> begin(whole.size(), 0);
  for (int i = 0; i < axes; ++i) whole[1 + i] = product_of({whole[1 + i], extents[i]});
  std::vector<Input> size = whole;
  for (int i = 0; i < axes; ++i) {
    begin[1 + i] = gather(margins, 2 * i);
    size[1 + i] = whole[1 + i] - begin[1 + i] - gather(margins, 2 * i + 1);
  }
  return {block(reshape(transpose(reshape(x, split), inverse_of(offsets_first(axes))), whole), begin, size)};
}

}  // namespace

const OpDef& space_to_batch_op() {
  static const OpDef op = {.name = "SpaceToBatchND",
                           .signature =
                               "input: T, block_shape: Tblock_shape, paddings: Tpaddings -> output: T; "
                               "Tblock_shape: index, Tpaddings: index",
                           .infer = infer_space_to_batch,
                           .expand = expand_space_to_batch};
  return op;
}

const OpDef& batch_to_space_op() {
  static const OpDef op = {
      .name = "BatchToSpaceND",
      .signature =
          "input: T, block_shape: Tblock_shape, crops: Tcrops -> output: T; Tblock_shape: index, Tcrops: index",
      .infer = infer_batch_to_space,
      .expand = expand_batch_to_space};
  return op;
}

void add_space_to_batch_ops(OpTable& ops) {
  ops.add(space_to_batch_op());
  ops.add(batch_to_space_op());
}

}  // namespace symgrad::detail
