#include "shortcuts.hpp"

#include <algorithm>
#include <array>

#include "../../../autodiff/graph/core_ops.hpp"
#include "../../../ops/array/shape.hpp"
#include "../../../ops/array/views.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../../ops/op_table.hpp"

namespace symgrad::detail::onnx_export {
namespace {

bool has_op(const NodeData& node, std::string_view name) {
  return node.op->name == name && node.op == standard_ops().find(name);
}

bool has_shape_of(const Output& a, const Output& b) { return type_of(a).shape == type_of(b).shape; }

// With at most one unknown extent, the new shape can be a constant.
std::optional<Output> shorter_reshape(const Outputs& in, const Output& result) {
  const bool follows_reshape = has_op(Handles::node(in[0].node()), "Reshape");
  const Output source = follows_reshape ? in[0].node().inputs()[0] : in[0];
  if (has_shape_of(source, result)) return source;
  const Shape shape = result.shape();
  if (constant_of(in[1]) == nullptr && std::ranges::count(shape, any) <= 1 && std::ranges::count(shape, 0) == 0) {
    // A -1 must not introduce a new symbol, which later nodes could not match with the old one.
    if (product(type_of(source).shape) == product(type_of(result).shape)) return reshape(source, shape);
  }
  if (in[1].dtype() == DType::int64 && !follows_reshape) return {};
  return reshape(source, cast<std::int64_t>(in[1]));
}

std::optional<Output> shorter_view(const Node& node) {
  const Outputs in = node.inputs();
  const Output result = node.outputs()[0];
  if (node.op_type() == "Reshape") return shorter_reshape(in, result);
  if (has_shape_of(in[0], result)) return in[0];
  if (in[1].dtype() == DType::int64) return {};
  return broadcast_to(in[0], cast<std::int64_t>(in[1]));
}

std::optional<Output> shorter_map(const Node& node) {
  Outputs in = node.inputs();
  const Output result = node.outputs()[0];
  const std::string& op = node.op_type();
  const auto is_whole = [&](const Output& operand) { return has_shape_of(operand, result); };
  if (op == "Cast" && in[0].dtype() == result.dtype()) return in[0];
  if (op == "Sub" && is_uniformly(in[1], 0) && is_whole(in[0])) return in[0];
  for (const Output& operand : in) {
    // ONNX Runtime mistakes an empty constant for the op's identity element.
    const bool is_empty = product(type_of(result).shape) == 0;
    if (is_empty && is_whole(operand) && operand.dtype() == result.dtype()) return operand;
  }
  for (const int i : {0, 1}) {
    const bool is_product = op == "Mul" || op == "MulNoNan" || op == "ZeroProduct";
    if ((is_product || op == "AddV2") && is_uniformly(in[i], is_product ? 1 : 0) && is_whole(in[1 - i])) {
      return in[1 - i];
    }
    if (op == "SelectV2" && is_uniformly(in[0], i) && is_whole(in[2 - i])) return in[2 - i];
  }
  // An elementwise op broadcasts by itself, so a BroadcastTo can go if another operand has the full shape.
  for (Output& operand : in) {
    if (!Handles::node(node).dependence.broadcasts || !is_broadcast(Handles::value(operand))) continue;
    if (std::ranges::count_if(in, is_whole) < (is_whole(operand) ? 2 : 1)) continue;
    operand = operand.node().inputs()[0];
    return apply_op(node.op(), in, Handles::node(node).attrs)[0];
  }
  return {};
}

// Folds a transposed operand into the product's transpose flag.
std::optional<Output> shorter_product(const Node& node) {
  Outputs in = node.inputs();
  std::array flags = {node.attr<bool>("transpose_a"), node.attr<bool>("transpose_b")};
  for (const int i : {0, 1}) {
    if (!is_float(in[i].dtype()) || !permutation_of(Handles::value(in[i]))) continue;
    in[i] = in[i].node().inputs()[0];
    flags[i] = !flags[i];
    return apply_op(node.op(), in, {{"transpose_a", flags[0]}, {"transpose_b", flags[1]}})[0];
  }
  return {};
}

}  // namespace

bool is_kept_view(const NodeData& node) {
  return has_op(node, "Transpose") || has_op(node, "Reshape") || has_op(node, "BroadcastTo");
}

std::optional<Outputs> shortcut(const Node& node) {
  const NodeData& data = Handles::node(node);
  const std::string& op = node.op_type();
  if (op == "Transpose" || op == "Resample" || op == "Shape" || op == "Size") {
    if (std::optional<Outputs> outputs = node.op().simplify({node, {true}})) return outputs;
  }
  std::optional<Output> result;
  if (op == "Reshape" || op == "BroadcastTo") result = shorter_view(node);
  if (op == "MatMul") result = shorter_product(node);
  if (data.op->engine->map) result = shorter_map(node);
  return result ? Outputs{*result} : sink_transposes(node);
}

}  // namespace symgrad::detail::onnx_export
