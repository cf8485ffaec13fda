#include "onnx_op.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>

#include "../arena_message.hpp"

namespace symgrad::detail::onnx_export {
namespace {

using Numbers = std::vector<std::int64_t>;

// An attr cannot hold symbolic extents, so each type is encoded as integers: the rank and the bits of each extent, then
// the same for its known elements.
void append_extents(Numbers& to, std::span<const Extent> extents) {
  to.push_back(std::ssize(extents));
  for (const Extent extent : extents) to.push_back(std::bit_cast<std::int64_t>(extent));
}

void infer_from_attr(InferContext& c) {
  const std::int64_t* next = c.attr<Numbers>("types").data();
  for (int output = 0; output < c.outputs(); ++output) {
    Extents shape;
    for (std::int64_t left = *next++; left > 0; --left) shape.push_back(std::bit_cast<Extent>(*next++));
    c.set(output, shape);
    const std::int64_t values = *next++;
    if (values > 0) c.set_values(output, [&](int i) { return std::bit_cast<Extent>(next[i]); });
    next += values;
  }
}

const OpDef& onnx_op() {
  static const OpDef op = {.name = "OnnxNode",
                           .signature = "inputs: list(Tin) -> outputs: list(Tout)",
                           .attrs = {required_attr<std::string>("type"),
                                     required_attr<std::vector<DType>>("Tout"),
                                     required_attr<Numbers>("types"),
                                     {"attributes", std::string()},
                                     {"operands", std::int64_t{0}},
                                     {"body", BodyPointer()},
                                     {"otherwise", BodyPointer()}},
                           .infer = infer_from_attr};
  return op;
}

std::string serialized(const Attrs& attributes) {
  const ArenaMessage<onnx::NodeProto> node;
  for (const Attr& attr : attributes) {
    onnx::AttributeProto& written = *node->add_attribute();
    written.set_name(attr.name);
    if (const auto* integer = std::get_if<std::int64_t>(&attr.value)) {
      written.set_type(onnx::AttributeProto::INT);
      written.set_i(*integer);
    } else if (const auto* real = std::get_if<double>(&attr.value)) {
      written.set_type(onnx::AttributeProto::FLOAT);
      written.set_f(static_cast<float>(*real));
    } else if (const auto* text = std::get_if<std::string>(&attr.value)) {
      written.set_type(onnx::AttributeProto::STRING);
      written.set_s(*text);
    } else {
      written.set_type(onnx::AttributeProto::INTS);
      for (const std::int64_t number : std::get<Numbers>(attr.value)) written.add_ints(number);
    }
  }
  return node->SerializeAsString();
}

Outputs add_onnx(std::string_view type, const Outputs& inputs, const std::vector<ValueType>& results, Attrs attrs) {
  std::vector<DType> dtypes;
  Numbers types;
  for (const ValueType& result : results) {
    dtypes.push_back(result.dtype);
    append_extents(types, {result.shape.begin(), result.shape.end()});
    append_extents(types, result.values);
  }
  attrs.insert(attrs.end(), {{"type", std::string(type)}, {"Tout", dtypes}, {"types", types}});
  return apply_op(onnx_op(), inputs, std::move(attrs));
}

}  // namespace

Outputs onnx_node(std::string_view type, const Outputs& inputs, const std::vector<ValueType>& results,
                  const Attrs& attributes) {
  return add_onnx(type, inputs, results, {{"attributes", serialized(attributes)}});
}

Output onnx_like(const Output& like, std::string_view type, const Outputs& inputs, const Attrs& attributes) {
  return onnx_node(type, inputs, {type_of(like)}, attributes)[0];
}

Outputs onnx_control(const Outputs& inputs, int operands, const std::vector<ValueType>& results, const Body& body,
                     const Body* otherwise) {
  Attrs attrs = {{"operands", std::int64_t{operands}}, {"body", std::make_shared<const Body>(body)}};
  if (otherwise != nullptr) attrs.push_back({"otherwise", std::make_shared<const Body>(*otherwise)});
  return add_onnx(otherwise != nullptr ? "If" : "Loop", inputs, results, std::move(attrs));
}

std::string_view onnx_type(const NodeData& node) {
  return node.op == &onnx_op() ? get_attr<std::string>(node, "type") : std::string_view();
}

const std::string& onnx_attributes(const NodeData& node) { return get_attr<std::string>(node, "attributes"); }

void become(GraphData& graph, NodeData& node, std::string_view type, const Attrs& attributes,
            const std::vector<Value>& inputs) {
  std::ranges::find(node.attrs, "type", &Attr::name)->value = std::string(type);
  std::ranges::find(node.attrs, "attributes", &Attr::name)->value = serialized(attributes);
  node.inputs = {graph.memory.keep_inputs(inputs)};
}

void become_like(GraphData& graph, NodeData& node, const NodeData& model, const std::vector<Value>& inputs) {
  node.attrs = model.attrs;
  node.inputs = {graph.memory.keep_inputs(inputs)};
}

}  // namespace symgrad::detail::onnx_export
