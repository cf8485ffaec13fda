#include "tensor_lists.hpp"

#include <algorithm>

#include "../../autodiff/graph/core_ops.hpp"
#include "../../ops/array/dims.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/array/scatter.hpp"
#include "../../ops/elementwise/elementwise.hpp"

namespace symgrad::detail {
namespace {

// It marks a vector of zeros, one for each element.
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

// The inputs are the elements' shape, which may have unknown extents or be -1 for an unknown rank, and their number.
Output reserve_list(const proto::NodeDef& def, const Outputs& inputs) {
  std::vector<Input> extents = {inputs[1]};
  const ValueType& shape = type_of(inputs[0]);
  const bool is_known = shape.shape.size() == 1 && shape.shape[0] == std::ssize(shape.values) &&
                        std::ranges::all_of(shape.values, [](Extent extent) { return extent.value() >= 0; });
  for (std::size_t axis = 0; is_known && axis < shape.values.size(); ++axis)
    extents.emplace_back(shape.values[axis].value());
  const Output zeros = zeros_of(inputs[1].graph(), dtype_attr(def, "element_dtype"), extents);
  return is_known ? zeros : apply_op(shapeless_list_op(), {zeros})[0];
}

Output set_item(const proto::NodeDef& def, const Outputs& inputs) {
  const auto grows = def.attr().find("resize_if_index_out_of_bounds");
  if (grows != def.attr().end() && grows->second.b()) throw InvalidArgument("a list that grows is not supported");
  Output list = inputs[0];
  if (is_shapeless_list(list)) {
    std::vector<Input> extents = dims_of(inputs[2]);
    extents.insert(extents.begin(), dim(list, 0));
    list = zeros_of(list.graph(), list.dtype(), extents);
  }
  return scatter_update(list, reshape(inputs[1], {1}), inputs[2]);
}

Output filled_list(const proto::NodeDef& /*def*/, const Outputs& inputs) {
  if (is_shapeless_list(inputs[0])) throw InvalidArgument("the shape of the list's elements is not known");
  return inputs[0];
}

Output get_item(const proto::NodeDef& def, const Outputs& inputs) {
  return gather(filled_list(def, inputs), inputs[1]);
}

Output list_length(const proto::NodeDef& /*def*/, const Outputs& inputs) {
  return cast<std::int32_t>(dim(inputs[0], 0));
}

struct ListOp {
  std::string_view name;
  std::size_t inputs;
  Output (*build)(const proto::NodeDef&, const Outputs&);
};

constexpr std::array<ListOp, 6> list_ops = {{{"TensorListFromTensor", 2, filled_list},
                                             {"TensorListGetItem", 3, get_item},
                                             {"TensorListLength", 1, list_length},
                                             {"TensorListReserve", 2, reserve_list},
                                             {"TensorListSetItem", 3, set_item},
                                             {"TensorListStack", 2, filled_list}}};

NodeData& import_list_op(Importer& importer, PendingNode& node) {
  const ListOp& op = *std::ranges::find(list_ops, node.def.op(), &ListOp::name);
  importer.require_inputs(node, op.inputs);
  return importer.add_as(node, [&](const Outputs& inputs) { return op.build(node.def, inputs); });
}

}  // namespace

Adapter find_list_adapter(std::string_view op) {
  return std::ranges::count(list_ops, op, &ListOp::name) > 0 ? import_list_op : nullptr;
}

bool is_shapeless_list(const Output& value) {
  const NodeData* node = Handles::value(value).node;
  while (node->op == &identity_op()) node = node->inputs[0].node;
  return node->op == &shapeless_list_op();
}

bool uses_lists(const proto::NodeDef& node) {
  return find_list_adapter(node.op()) != nullptr || std::ranges::any_of(node.attr(), [](const auto& attr) {
           return attr.second.type() == proto::DT_VARIANT ||
                  std::ranges::count(attr.second.list().type(), proto::DT_VARIANT) > 0;
         });
}

}  // namespace symgrad::detail
