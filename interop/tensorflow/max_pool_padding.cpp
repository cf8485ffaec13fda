// TensorFlow's MaxPoolGradGrad has no explicit padding, so the images are padded with the lowest value instead.
#include <algorithm>
#include <array>
#include <limits>

#include "../../ops/array/pad.hpp"
#include "exporter.hpp"

namespace symgrad::detail {
namespace {

Outputs with_padded_images(const Node& node) {
  const auto numbers = node.attr<std::vector<std::int64_t>>("explicit_paddings");
  std::vector<std::array<std::int64_t, 2>> paddings;
  for (std::size_t i = 0; i < numbers.size(); i += 2) paddings.push_back({numbers[i], numbers[i + 1]});
  Attrs attrs = Handles::node(node).attrs;
  std::erase_if(attrs, [](const Attr& attr) { return attr.name == "explicit_paddings" || attr.name == "padding"; });
  attrs.push_back({"padding", std::string("VALID")});
  const Outputs inputs = node.inputs();
  const Tensor lowest = lowest_of(inputs[0].dtype());
  return apply_op(node.op(), {pad(inputs[0], paddings, lowest), inputs[1], pad(inputs[2], paddings)}, attrs);
}

}  // namespace

void lower_max_pool_grad_grad(Exporter& exporter, NodeData& node) {
  if (get_attr<std::string>(node, "padding") == "EXPLICIT") {
    return exporter.write_as(node, exporter.inputs_of(node), with_padded_images);
  }
  exporter.write_as_it_is(node).mutable_attr()->erase("explicit_paddings");
}

}  // namespace symgrad::detail
