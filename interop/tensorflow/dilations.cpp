// On a CPU, TensorFlow has dilations only in the forward Conv2D. A filter with zeros between its taps does the same.
#include <algorithm>

#include "../../ops/array/gradient_ops.hpp"
#include "../../ops/array/slice.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "exporter.hpp"

namespace symgrad::detail {
namespace {

using Dilations = std::vector<std::int64_t>;

// Input 1 is the filter or, for the gradient of the filter, its shape.
Outputs without_dilations(const Node& node) {
  const auto given = node.attr<Dilations>("dilations");
  const int first = node.attr<std::string>("data_format") == "NCHW" ? 2 : 1;
  const Dilations steps = {given[first], given[first + 1], 1, 1};
  const auto spread = [&](const Output& shape) { return (cast<std::int64_t>(shape) - 1) * steps + 1; };
  Attrs attrs = Handles::node(node).attrs;
  std::erase_if(attrs, [](const Attr& attr) { return attr.name == "dilations"; });
  Outputs inputs = node.inputs();
  if (is_float(inputs[1].dtype())) {
    const Output shape = spread(shape_of(inputs[1]));
    inputs[1] = apply_op(strided_slice_grad_op(), {shape, Dilations(4), shape, steps, inputs[1]})[0];
    return apply_op(node.op(), inputs, attrs);
  }
  inputs[1] = cast(spread(inputs[1]), inputs[1].dtype());
  return {slice(apply_op(node.op(), inputs, attrs)[0], {Slice{.step = steps[0]}, Slice{.step = steps[1]}})};
}

}  // namespace

void lower_convolution(Exporter& exporter, NodeData& node) {
  const auto is_one = [](std::int64_t step) { return step == 1; };
  if (std::ranges::all_of(get_attr<Dilations>(node, "dilations"), is_one)) {
    exporter.write_as_it_is(node);
  } else {
    exporter.write_as(node, exporter.inputs_of(node), without_dilations);
  }
}

}  // namespace symgrad::detail
