// The ops that the op table cannot import by itself: placeholders, constants and the uses of variables.
#include <algorithm>

#include "../../autodiff/graph/body.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/reliance.hpp"
#include "../../ops/array/imported/imported.hpp"
#include "../../ops/op_table.hpp"
#include "assertions.hpp"
#include "composed/composed_ops.hpp"
#include "dataflow/restructure.hpp"
#include "functions.hpp"
#include "importer.hpp"
#include "resource_ops.hpp"
#include "variables.hpp"
#include "window_import.hpp"

namespace symgrad::detail {
namespace {

// Up to this version, TensorFlow wrote a placeholder of unknown rank with the shape of a scalar.
constexpr int last_ambiguous_producer = 21;

Output helper_constant(Importer& importer, const Tensor& value) {
  const Graph::NameScope scope = importer.helper_scope();
  return importer.graph().constant(value);
}

std::optional<Shape> given_shape(const ImportOptions& options, const std::string& name) {
  for (const std::string& key : {name, name + ":0"}) {
    if (const auto found = options.shapes.find(key); found != options.shapes.end()) return found->second;
  }
  return {};
}

std::optional<Shape> stated_shape(const proto::NodeDef& def) {
  if (!def.attr().contains("shape")) return {};
  return shape_from_proto(require_attr(def, "shape", proto::AttrValue::kShape).shape());
}

Shape shape_of_placeholder(const Importer& importer, const proto::NodeDef& def) {
  const std::optional<Shape> stated = stated_shape(def);
  const std::optional<Shape> given = given_shape(importer.options(), def.name());
  const bool is_ambiguous =
      stated && stated->rank() == 0 && importer.file().versions().producer() <= last_ambiguous_producer;
  return given && is_ambiguous ? *given : placeholder_shape(stated, given);
}

NodeData& import_placeholder(Importer& importer, PendingNode& node) {
  const auto read = [&] {
    return Attrs{{"dtype", dtype_attr(node.def, "dtype")}, {"shape", shape_of_placeholder(importer, node.def)}};
  };
  return importer.add(node, placeholder_op(), importer.at(node, read));
}

NodeData& import_constant(Importer& importer, PendingNode& node) {
  importer.require_inputs(node, 0);
  const DType dtype = importer.at(node, [&] { return dtype_attr(node.def, "dtype"); });
  const Tensor value = importer.at(node, [&] {
    return tensor_from_proto(require_attr(node.def, "value", proto::AttrValue::kTensor).tensor(), importer.budget());
  });
  if (value.dtype() != dtype) {
    importer.index().fail(node.index, "the attr \"dtype\" is {}, but the value is {}", to_string(dtype),
                          to_string(value.dtype()));
  }
  if (!is_float(dtype) || !importer.options().thaw || !importer.options().thaw(node.def.name())) {
    NodeData& constant = importer.add(node, constant_op(), {{"value", value}, {"dtype", dtype}});
    if (node.def.attr().contains(settling_attr)) rely_on_elements({&constant});
    return constant;
  }
  const Output first = helper_constant(importer, value);
  return add_variable(importer, node, value.shape(), dtype, first);
}

void check_resource(const Importer& importer, const PendingNode& node) {
  if (node.inputs.empty()) importer.index().fail(node.index, "it has no input");
  const DType stated = importer.at(node, [&] { return dtype_attr(node.def, "dtype"); });
  const DType actual = node.inputs[0].type().dtype;
  if (stated == actual) return;
  importer.index().fail<InvalidArgument>(node.index, "the attr \"dtype\" is {}, but the variable is {}",
                                         to_string(stated), to_string(actual));
}

NodeData& import_resource_op(Importer& importer, PendingNode& node) {
  check_resource(importer, node);
  const auto* entry = std::ranges::find(resource_ops, node.def.op(), &ResourceOp::resource);
  return importer.add(node, *standard_ops().find(entry->plain), {});
}

NodeData& import_resource_gather(Importer& importer, PendingNode& node) {
  importer.require_inputs(node, 2);
  check_resource(importer, node);
  const OpDef& op = *standard_ops().find("GatherV2");
  const Attrs attrs = importer.at(node, [&] { return read_attrs(node.def, op, importer.budget()); });
  const std::int64_t axis = attrs.empty() ? 0 : std::get<std::int64_t>(attrs[0].value);
  node.inputs.push_back(Handles::value(helper_constant(importer, Tensor::scalar(axis))));
  return importer.add(node, op, attrs);
}

// A run that needs an uninitialized variable fails, so any run that can ask gets true.
NodeData& import_is_initialized(Importer& importer, PendingNode& node) {
  importer.require_inputs(node, 1);
  node.controls.push_back(node.inputs[0].node);
  node.inputs.clear();
  return importer.add(node, constant_op(), {{"value", Tensor::scalar(true)}, {"dtype", DType::boolean}});
}

// The shape of a PlaceholderWithDefault. If it declares no rank, it has that of its default.
Shape shape_with_default(const Importer& importer, const PendingNode& node) {
  const std::optional<Shape> stated = stated_shape(node.def);
  const std::optional<Shape> given = given_shape(importer.options(), node.def.name());
  const Shape open = std::vector<std::int64_t>(node.inputs[0].type().shape.size(), any);
  // A given shape is that of the feeds, which the default need not have.
  const Shape fallback = to_shape(node.inputs[0].type().shape);
  const Shape declared = stated.value_or(open);
  return given && may_be_equal(*given, fallback) ? placeholder_shape(declared, *given) : declared;
}

NodeData& import_placeholder_with_default(Importer& importer, PendingNode& node) {
  importer.require_inputs(node, 1);
  const Shape shape = importer.at(node, [&] { return shape_with_default(importer, node); });
  const ValueType& fallback = node.inputs[0].type();
  // A default that does not fit the declared shape goes to the op, which reports the error.
  if (may_be_equal(shape, to_shape(fallback.shape)) && !importer.hides_default(fallback.dtype)) {
    return importer.add(node, identity_op(), {});
  }
  return importer.add(node, placeholder_with_default_op(), {{"shape", shape}});
}

}  // namespace

Adapter find_adapter(std::string_view op) {
  static const std::map<std::string_view, Adapter> adapters = [] {
    std::map<std::string_view, Adapter> all = {{"Placeholder", import_placeholder},
                                               {"PlaceholderWithDefault", import_placeholder_with_default},
                                               {"Const", import_constant},
                                               {"Assert", import_assert},
                                               {"Case", import_case},
                                               {"StatelessCase", import_case},
                                               {"If", import_if},
                                               {"StatelessIf", import_if},
                                               {"While", import_while},
                                               {"StatelessWhile", import_while},
                                               {"PartitionedCall", import_call},
                                               {"StatefulPartitionedCall", import_call},
                                               {"Variable", import_variable},
                                               {"VariableV2", import_variable},
                                               {"VarHandleOp", import_variable},
                                               {"ResourceGather", import_resource_gather},
                                               {"IsVariableInitialized", import_is_initialized},
                                               {"VarIsInitializedOp", import_is_initialized}};
    for (const ResourceOp& entry : resource_ops) all[entry.resource] = import_resource_op;
    return all;
  }();
  if (const Adapter window = find_window_adapter(op)) return window;
  const auto found = adapters.find(op);
  if (found != adapters.end()) return found->second;
  return find_composed_op(op) != nullptr ? import_composed : nullptr;
}

}  // namespace symgrad::detail
