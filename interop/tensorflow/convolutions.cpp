// On a CPU, TensorFlow has dilations, groups, and unequal strides for a depthwise filter only in the forward Conv2D.
#include <algorithm>

#include "../../ops/array/gradient_ops.hpp"
#include "../../ops/array/join.hpp"
#include "../../ops/array/slice.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/nn/window/window_ops.hpp"
#include "exporter.hpp"

namespace symgrad::detail {
namespace {

using AxisSteps = std::vector<std::int64_t>;

/// A convolution or one of its gradient ops. The roles 0, 1 and 2 are the images, the filter and the results. The op
/// computes the role `made`; a gradient op takes that role's shape as the input in its place.
struct WrittenConvolution {
  explicit WrittenConvolution(const NodeData& node)
      : name(node.op->name),
        made(name.ends_with("BackpropInput")    ? 0
             : name.ends_with("BackpropFilter") ? 1
                                                : 2),
        channel_axis(get_attr<std::string>(node, "data_format") == "NCHW" ? 1 : 3),
        channels(shape(node, 0)[channel_axis].value()),
        filter(to_shape(shape(node, 1))) {
    const auto& strides = get_attr<AxisSteps>(node, "strides");
    has_equal_strides = strides[2] == strides[channel_axis == 1 ? 3 : 1];
  }

  const Extents& shape(const NodeData& node, int role) const {
    return role == made ? node.outputs[0].shape : node.inputs[role].type().shape;
  }
  bool is_depthwise() const { return name.starts_with("Depthwise"); }
  std::int64_t groups() const { return channels > 0 && filter[2] > 0 && filter[3] > 0 ? channels / filter[2] : 1; }

  std::string_view name;
  int made, channel_axis;
  std::int64_t channels;
  Shape filter;
  bool has_equal_strides;
};

// Conv2D with one channel for each group, and the depthwise op, differ only in how they shape the filter.
Outputs as_the_other_family(const Node& node) {
  const WrittenConvolution c(Handles::node(node));
  constexpr std::array suffixes = {"BackpropInput", "BackpropFilter", ""};
  const std::string name = std::string(c.is_depthwise() ? "Conv2D" : "DepthwiseConv2dNative") + suffixes[c.made];
  Attrs attrs = Handles::node(node).attrs;
  std::erase_if(attrs, [](const Attr& attr) { return attr.name == "use_cudnn_on_gpu"; });
  Outputs inputs = node.inputs();
  const Output own = c.made == 1 ? inputs[1] : shape_of(inputs[1]);
  const std::int64_t rows = c.is_depthwise() ? 1 : c.channels;
  const Output taps = slice(own, {Slice{.stop = 2}});
  const Output other = concat({taps, Input({rows, c.filter[2] * c.filter[3] / rows}).output_like(own)}, 0);
  inputs[1] = c.made == 1 ? other : reshape(inputs[1], other);
  const Output result = apply_op(window_op(name), inputs, attrs)[0];
  return {c.made == 1 ? reshape(result, own) : result};
}

Outputs group_by_group(const Node& node) {
  const WrittenConvolution c(Handles::node(node));
  const auto groups = static_cast<int>(c.groups());
  const std::array axes = {c.channel_axis, 3, c.channel_axis};
  std::array<Outputs, 3> parts;
  for (int role = 0; role < 3; ++role) {
    const Output whole = node.inputs()[role];
    std::vector<std::int32_t> divisors(4, 1);
    divisors[axes[role]] = groups;
    parts[role] = role == c.made ? Outputs(groups, floor_div(whole, divisors)) : split(whole, groups, axes[role]);
  }
  Outputs results;
  for (int i = 0; i < groups; ++i) {
    results.push_back(apply_op(node.op(), {parts[0][i], parts[1][i], parts[2][i]}, Handles::node(node).attrs)[0]);
  }
  return {concat(results, axes[c.made])};
}

// Replaces dilations by a filter with zeros between its taps.
Outputs without_dilations(const Node& node) {
  const auto given = node.attr<AxisSteps>("dilations");
  const int first = node.attr<std::string>("data_format") == "NCHW" ? 2 : 1;
  const AxisSteps steps = {given[first], given[first + 1], 1, 1};
  const auto spread = [&](const Output& shape) { return (cast<std::int64_t>(shape) - 1) * steps + 1; };
  Attrs attrs = Handles::node(node).attrs;
  std::erase_if(attrs, [](const Attr& attr) { return attr.name == "dilations"; });
  Outputs inputs = node.inputs();
  if (is_float(inputs[1].dtype())) {
    const Output shape = spread(shape_of(inputs[1]));
    inputs[1] = apply_op(strided_slice_grad_op(), {shape, AxisSteps(4), shape, steps, inputs[1]})[0];
    return apply_op(node.op(), inputs, attrs);
  }
  inputs[1] = cast(spread(inputs[1]), inputs[1].dtype());
  return {slice(apply_op(node.op(), inputs, attrs)[0], {Slice{.step = steps[0]}, Slice{.step = steps[1]}})};
}

}  // namespace

void lower_convolution(Exporter& exporter, NodeData& node) {
  const auto is_one = [](std::int64_t step) { return step == 1; };
  const auto write_as = [&](Outputs (*build)(const Node&)) {
    exporter.write_as(node, exporter.inputs_of(node), build);
  };
  const WrittenConvolution c(node);
  if (c.is_depthwise()) {
    if (!c.has_equal_strides && c.filter[2] > 0 && c.filter[3] > 0) return write_as(as_the_other_family);
  } else if (c.groups() > 1) {
    return write_as(c.filter[2] == 1 && c.has_equal_strides ? as_the_other_family : group_by_group);
  }
  if (!std::ranges::all_of(get_attr<AxisSteps>(node, "dilations"), is_one)) return write_as(without_dilations);
  exporter.write_as_it_is(node);
}

}  // namespace symgrad::detail
