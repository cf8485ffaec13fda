#include "block.hpp"

#include "../../autodiff/graph/core_ops.hpp"
#include "../op_table.hpp"

namespace symgrad::detail {
namespace {

void infer_recompute(InferContext& c) {
  const ScratchList<ValueType> arguments(c.inputs());
  for (int i = 0; i < c.inputs(); ++i) arguments[i] = c.type(i);
  const ScratchList<ValueType> results = infer_body(*c.attr<BodyPointer>("body"), arguments);
  for (int i = 0; i < c.outputs(); ++i) c.set(i, results[i].shape);
}

Outputs expand_recompute(const Node& node) {
  return InlinedBody(node.graph(), *node.attr<BodyPointer>("body"), node.inputs()).results();
}

const OpDef& after_op() {
  static const OpDef op = {.name = "After",
                           .signature = "input: T, earlier: list(Tearlier) -> output: T",
                           .infer = identity_op().infer,
                           .strided_inputs = true,
                           .engine = Engine{.view = identity_op().engine->view}};
  return op;
}

}  // namespace

const OpDef& recompute_op() {
  static const OpDef op = {.name = "Recompute",
                           .signature = "inputs: list(Tin) -> outputs: list(Tout)",
                           .attrs = {required_attr<BodyPointer>("body"), required_attr<std::vector<DType>>("Tout")},
                           .infer = infer_recompute,
                           .expand = expand_recompute};
  return op;
}

const OpDef& custom_gradient_op() {
  static const OpDef op = {.name = "CustomGradient",
                           .signature = "inputs: list(Tin), y: T -> output: T; T: float",
                           .attrs = {required_attr<BodyPointer>("rule"), {"counts", std::vector<std::int64_t>()}},
                           .infer = [](InferContext& c) { c.set(0, c.shape(c.inputs() - 1)); },
                           .expand = [](const Node& node) { return Outputs{node.inputs().back()}; }};
  return op;
}

Output after(const Output& value, const Outputs& earlier) {
  if (earlier.empty() || constant_of(value) != nullptr) return value;
  Outputs inputs = {value};
  inputs.insert(inputs.end(), earlier.begin(), earlier.end());
  return apply_op(after_op(), inputs)[0];
}

void add_block_ops(OpTable& ops) {
  for (const OpDef* op : {&recompute_op(), &custom_gradient_op(), &after_op()}) ops.add(*op);
}

}  // namespace symgrad::detail
