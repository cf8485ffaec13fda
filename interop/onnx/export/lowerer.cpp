#include "lowerer.hpp"

#include <algorithm>
#include <bit>

#include "../../../autodiff/compiler/fold.hpp"
#include "../../../autodiff/executor/evaluate.hpp"
#include "../../../autodiff/graph/add_node.hpp"
#include "../../../autodiff/graph/core_ops.hpp"
#include "../../../autodiff/graph/short_floats.hpp"
#include "../../../ops/op_table.hpp"
#include "../../stand_ins.hpp"
#include "fusions.hpp"
#include "lowerings/lowerings.hpp"
#include "onnx_op.hpp"
#include "shortcuts.hpp"

namespace symgrad::detail::onnx_export {
namespace {

std::vector<Value> unwrapped(const Outputs& outputs) {
  std::vector<Value> values;
  for (const Output& output : outputs) values.push_back(Handles::value(output));
  return values;
}

// A key for an integer scalar or vector, from its symbolic elements. Empty unless shape inference knows them all.
std::vector<std::int64_t> symbols_of(const NodeData& node) {
  if (node.output_count() != 1) return {};
  const ValueType& type = node.outputs[0];
  if (type.values.empty() || type.shape.size() > 1 || std::ranges::any_of(type.values, &Extent::is_opaque)) return {};
  std::vector<std::int64_t> key = {dtype_index(type.dtype), type.shape.size()};
  for (const Extent value : type.values) key.push_back(std::bit_cast<std::int64_t>(value));
  return key;
}

// A user's op may bear the name of one of ours by chance.
bool is_standard_op(const NodeData& node) {
  const OpDef* standard = standard_ops().find(node.op->name);
  return standard != nullptr ? standard == node.op : node.origin->op != node.op;
}

}  // namespace

Lowerer::Lowerer() : graph_(make_unnamed_graph()) {
  graph_->observer = [this](NodeData& node) { return merge_or_replace(node); };
}

Lowerer::Replacement Lowerer::merge_or_replace(NodeData& node) {
  if (const auto earlier = merger_.find(node, node.inputs)) return std::vector(earlier->begin(), earlier->end());
  const std::vector<std::int64_t> symbols = symbols_of(node);
  if (const auto earlier = extents_.find(symbols); earlier != extents_.end()) return std::vector{earlier->second};
  const std::vector<Value> outputs = replace(node).value_or(values_of(node));
  merger_.remember(node, outputs);
  if (!symbols.empty()) extents_.emplace(symbols, outputs[0]);
  return outputs;
}

Lowerer::Replacement Lowerer::replace(NodeData& node) {
  const bool is_onnx = !onnx_type(node).empty();
  // ONNX Runtime has few kernels for 16-bit floats.
  if (!is_onnx && has_float32_twin(node)) return through_float32(*graph_, node);
  if (Replacement constants = fold(*graph_, node, is_onnx ? nullptr : evaluate_program)) return constants;
  if (is_onnx || node.inputs.empty()) return {};
  if (const auto outputs = is_standard_op(node) ? shortcut(Handles::wrap(*graph_, node)) : std::nullopt) {
    return unwrapped(*outputs);
  }
  return is_kept_view(node) ? std::nullopt : lower(node);
}

// An expansion is built in a graph of its own, since it may make loops, and parts of it that no result needs.
Lowerer::Replacement Lowerer::lower(NodeData& node) {
  constexpr int most_depth = 40;  // For an unsupported dtype, an expansion may produce its own op again.
  const Lowering* lowering = is_standard_op(node) ? find_lowering(node.op->name) : nullptr;
  if ((lowering == nullptr && !node.op->expand) || depth_ == most_depth) return {};
  Body body = {make_unnamed_graph(), {}, {}};
  const Node copy = Handles::wrap(*body.graph, copy_on_stand_ins(*body.graph, node));
  const Outputs results = lowering != nullptr ? (*lowering)(Call(copy)) : node.op->expand(copy);
  if (results.empty() || Handles::is_empty(results[0])) return {};
  body.arguments = Handles::node(copy).inputs;
  body.results = unwrapped(results);
  ++depth_;
  const InlinedBody inlined(Handles::wrap(*graph_), body, Handles::wrap(*graph_, node.inputs));
  --depth_;
  return unwrapped(inlined.results());
}

Body lowered_body(const std::vector<ValueType>& arguments, const std::function<Outputs(const Outputs&)>& build) {
  const Lowerer lowerer;
  Body body = {lowerer.graph(), {}, {}};
  for (const ValueType& type : arguments) body.arguments.push_back(add_argument(*body.graph, type));
  body.results = unwrapped(build(Handles::wrap(*body.graph, body.arguments)));
  fuse(body);
  return body;
}

}  // namespace symgrad::detail::onnx_export
