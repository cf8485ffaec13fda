#include "tensor_lists.hpp"

#include <algorithm>

#include "../../../autodiff/graph/core_ops.hpp"
#include "../../../ops/array/dims.hpp"
#include "../../../ops/array/fill.hpp"
#include "../../../ops/array/gather.hpp"
#include "../../../ops/array/imported/imported.hpp"
#include "../../../ops/array/scatter.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "composed_ops.hpp"

namespace symgrad::detail {
namespace {

// Marks a list whose element shape is not yet known. Its value is a placeholder vector, with a zero for each element.
const OpDef& shapeless_list_op() {
  static const OpDef op = {.name = "ShapelessList",
                           .signature = "zeros: T -> list: T",
                           .infer = same_as_input,
                           .expand = [](const Node& node) { return node.inputs(); }};
  return op;
}

Output zeros_of(const Graph& graph, DType dtype, const std::vector<Input>& extents) {
  return fill(extents, (dtype == DType::boolean ? Input(false) : Input(0)).output_in(graph, dtype));
}

Output new_list(const Output& size, DType dtype, const std::optional<Shape>& element) {
  std::vector<Input> extents = {size};
  const bool is_known = element && element->is_known();
  if (is_known) extents.insert(extents.end(), element->begin(), element->end());
  const Output zeros = zeros_of(size.graph(), dtype, extents);
  return is_known ? zeros : apply_op(shapeless_list_op(), {zeros})[0];
}

const Output& filled(const Output& list) {
  if (is_shapeless_list(list)) throw InvalidArgument("the shape of the list's elements is not known");
  return list;
}

// `places` is a scalar for one element, or a vector for a stack of them.
Output with_elements(Output list, const Output& places, const Output& elements) {
  if (is_shapeless_list(list)) {
    std::vector<Input> extents = dims_of(elements, std::min(places.shape().rank(), elements.shape().rank()));
    extents.insert(extents.begin(), dim(list, 0));
    list = zeros_of(list.graph(), list.dtype(), extents);
  }
  return scatter_update(list, expand_dims(places, -1), elements);
}

// The inputs are the elements' shape, which may have unknown extents or be -1 for an unknown rank, and their number.
Outputs reserve_list(const proto::NodeDef& def, const Outputs& in) {
  const ValueType& shape = type_of(in[0]);
  const bool is_known = shape.shape.size() == 1 && shape.shape[0] == std::ssize(shape.values) &&
                        std::ranges::all_of(shape.values, [](Extent extent) { return extent.value() >= 0; });
  std::vector<std::int64_t> extents;
  for (const Extent extent : shape.values) extents.push_back(extent.value());
  return {new_list(in[1], dtype_attr(def, "element_dtype"), is_known ? std::optional<Shape>(extents) : std::nullopt)};
}

Outputs set_item(const proto::NodeDef& def, const Outputs& in) {
  if (flag_or(def, "resize_if_index_out_of_bounds", false)) throw InvalidArgument("a list that grows is not supported");
  return {with_elements(in[0], in[1], in[2])};
}

Outputs whole_list(const proto::NodeDef& /*def*/, const Outputs& in) { return {filled(in[0])}; }

Outputs get_item(const proto::NodeDef& /*def*/, const Outputs& in) { return {gather(filled(in[0]), in[1])}; }

Outputs list_length(const proto::NodeDef& /*def*/, const Outputs& in) { return {cast<std::int32_t>(dim(in[0], 0))}; }

Outputs new_array(const proto::NodeDef& def, const Outputs& in) {
  if (flag_or(def, "dynamic_size", false)) throw InvalidArgument("an array that grows is not supported");
  std::optional<Shape> element;
  if (def.attr().contains("element_shape"))
    element = shape_from_proto(require_attr(def, "element_shape", proto::AttrValue::kShape).shape());
  return {in[0], new_list(in[0], dtype_attr(def, "dtype"), element)};
}

// The other ops on arrays take the handle first and the flow last.
Outputs write_array(const proto::NodeDef& /*def*/, const Outputs& in) { return {with_elements(in[3], in[1], in[2])}; }

Outputs read_array(const proto::NodeDef& /*def*/, const Outputs& in) { return {gather(filled(in[2]), in[1])}; }

Outputs array_size(const proto::NodeDef& /*def*/, const Outputs& in) { return {in[0]}; }

Outputs concat_array(const proto::NodeDef& /*def*/, const Outputs& in) {
  const Output length = dim(filled(in[1]), 1);
  std::vector<Input> extents = dims_of(in[1], 1);
  extents[0] = dim(in[1], 0) * length;
  return {reshape(in[1], extents), fill({dim(in[1], 0)}, length)};
}

Outputs close_array(const proto::NodeDef& /*def*/, const Outputs& /*in*/) { return {}; }

}  // namespace

std::span<const ComposedOp> list_ops() {
  static constexpr auto ops = std::to_array<ComposedOp>({
      {"TensorArrayCloseV3", 1, close_array},
      {"TensorArrayConcatV3", 2, concat_array, {"value", "lengths"}},
      {"TensorArrayGatherV3", 3, read_array},
      {"TensorArrayReadV3", 3, read_array},
      {"TensorArrayScatterV3", 4, write_array},
      {"TensorArraySizeV3", 2, array_size},
      {"TensorArrayV3", 1, new_array, {"handle", "flow"}},
      {"TensorArrayWriteV3", 4, write_array},
      {"TensorListFromTensor", 2, whole_list},
      {"TensorListGetItem", 3, get_item},
      {"TensorListLength", 1, list_length},
      {"TensorListReserve", 2, reserve_list},
      {"TensorListSetItem", 3, set_item},
      {"TensorListStack", 2, whole_list},
  });
  return ops;
}

bool is_shapeless_list(const Output& value) {
  Value list = Handles::value(value);
  while (list.node->op == &identity_op() || list.node->op == &identity_n_op()) list = list.node->inputs[list.slot];
  return list.node->op == &shapeless_list_op();
}

bool uses_lists(const proto::NodeDef& node) {
  return node.op().starts_with("TensorList") || std::ranges::any_of(node.attr(), [](const auto& attr) {
           return attr.second.type() == proto::DT_VARIANT ||
                  std::ranges::count(attr.second.list().type(), proto::DT_VARIANT) > 0;
         });
}

bool gives_array(std::string_view op) {
  const ComposedOp* known = find_composed_op(op);
  return known != nullptr && (known->build == new_array || known->build == write_array);
}

}  // namespace symgrad::detail
