// BiasAdd and its gradient, in either order of axes.
#include "../../autodiff/graph/node_data.hpp"
#include "../array/dims.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "normalization.hpp"

namespace symgrad {
namespace detail {
namespace {

int channel_axis(const NodeContext& c, int rank) { return c.attr<std::string>("data_format") == "NCHW" ? 1 : rank - 1; }

Extent checked_channels(const InferContext& c) {
  const std::string& format = c.attr<std::string>("data_format");
  if (format != "NHWC" && format != "NCHW") c.fail("data_format must be NHWC or NCHW, not \"{}\"", format);
  c.require_rank_at_least(0, 2);
  return c.shape(0)[channel_axis(c, c.rank(0))];
}

const OpDef& bias_add_op() {
  const auto infer = [](InferContext& c) {
    c.require_rank(1, 1);
    c.same(checked_channels(c), c.shape(1)[0], "the channels and the length of the bias");
    same_as_input(c);
  };
  const auto expand = [](const Node& node) {
    const Output x = node.inputs()[0];
    const int axis = channel_axis(NodeContext(Handles::node(node)), x.shape().rank());
    // Reshaping, unlike broadcasting, refuses a bias of one element.
    std::vector<Input> extents = dims_of(x, axis, axis + 1);
    extents.insert(extents.end(), x.shape().rank() - axis - 1, 1);
    return Outputs{x + reshape(node.inputs()[1], extents)};
  };
  static const OpDef op = {.name = "BiasAdd",
                           .signature = "value: T, bias: T -> output: T; T: number",
                           .attrs = {{"data_format", std::string("NHWC")}},
                           .infer = infer,
                           .expand = expand};
  return op;
}

const OpDef& bias_add_grad_op() {
  const auto expand = [](const Node& node) {
    const int rank = node.inputs()[0].shape().rank();
    std::vector<int> axes = Axes().for_rank(rank);
    std::erase(axes, channel_axis(NodeContext(Handles::node(node)), rank));
    return Outputs{reduce_sum(node.inputs()[0], {.axes = axes})};
  };
  static const OpDef op = {.name = "BiasAddGrad",
                           .signature = "out_backprop: T -> output: T; T: number",
                           .attrs = {{"data_format", std::string("NHWC")}},
                           .infer = [](InferContext& c) { c.set(0, {checked_channels(c)}); },
                           .expand = expand};
  return op;
}

}  // namespace

void add_bias_add_ops(OpTable& ops) {
  ops.add(bias_add_op());
  ops.add(bias_add_grad_op());
}

}  // namespace detail

Output bias_add(Input x, Input bias) { return apply_op(detail::bias_add_op(), {x, bias})[0]; }

}  // namespace symgrad
