// symgrad builds batch norm and the hard activations from plain ops. These patterns turn them back into ONNX's own.
#include <cmath>

#include "../../../autodiff/graph/core_ops.hpp"
#include "fusions.hpp"
#include "onnx_op.hpp"

namespace symgrad::detail::onnx_export {
namespace {

/// A value that may be absent, so that a chain of `of` calls needs only one test, at its end.
struct Term {
  bool is(std::string_view type) const { return value.node != nullptr && onnx_type(*value.node) == type; }
  /// That input of the value's node if the node has this type, and otherwise absent.
  Term of(std::string_view type, int input) const {
    return {is(type) && input < value.node->input_count() ? value.node->inputs[input] : Value()};
  }
  /// NaN unless it is a constant scalar.
  double number() const {
    const Tensor* constant = value.node != nullptr && value.type().shape.empty() ? constant_of(value) : nullptr;
    return constant != nullptr ? element_as_double(*constant, 0) : std::nan("");
  }

  Value value;
};

// (x - mean) * (gain * (1 / sqrt(variance + epsilon))) + bias.
void find_batch_norm(GraphData& graph, NodeData& node) {
  const Term whole = {{&node}};
  const Term centred = whole.of("Add", 0).of("Mul", 0);
  const Extents& shape = node.outputs[0].shape;
  const auto per_channel = [&](Term term) -> Term {
    return {term.value.node != nullptr ? vector_along(term.value, shape, 1).value_or(Value()) : Value()};
  };
  if (!centred.is("Sub") || shape.size() < 2 || !(centred.of("Sub", 0).value.type().shape == shape)) return;
  const Term factor = per_channel(whole.of("Add", 0).of("Mul", 1));
  const Term regularized_variance = factor.of("Mul", 1).of("Div", 1).of("Sqrt", 0);
  const double epsilon = regularized_variance.of("Add", 1).number();
  std::vector<Value> inputs = {centred.of("Sub", 0).value};
  for (const Term vector : {factor.of("Mul", 0), per_channel(whole.of("Add", 1)), per_channel(centred.of("Sub", 1)),
                            regularized_variance.of("Add", 0)}) {
    if (vector.value.node == nullptr || !(vector.value.type().shape == Extents{shape[1]})) return;
    inputs.push_back(vector.value);
  }
  if (factor.of("Mul", 1).of("Div", 0).number() != 1 || std::isnan(epsilon)) return;
  become(graph, node, "BatchNormalization", {{"epsilon", epsilon}}, inputs);
}

/// relu6(x * slope + offset) / 6.
struct ClippedLine {
  explicit ClippedLine(Term whole) {
    const Term clip = whole.of("Mul", 0);
    const Term line = clip.of("Clip", 0);
    const bool is_in_sixths =
        whole.of("Mul", 1).number() == 1.0F / 6 && clip.of("Clip", 1).number() == 0 && clip.of("Clip", 2).number() == 6;
    offset = line.of("Add", 1).number();
    if (!is_in_sixths || std::isnan(offset)) return;
    const Term scaled = line.of("Add", 0);
    const bool has_slope = !std::isnan(scaled.of("Mul", 1).number());
    slope = has_slope ? scaled.of("Mul", 1).number() : 1;
    x = (has_slope ? scaled.of("Mul", 0) : scaled).value;
  }

  Value x;  // Absent if the value is something else.
  double slope = 1, offset = 0;
};

void find_hard_activation(GraphData& graph, NodeData& node) {
  const Term whole = {{&node}};
  if (const ClippedLine line(whole); line.x.node != nullptr) {
    return become(graph, node, "HardSigmoid", {{"alpha", line.slope / 6}, {"beta", line.offset / 6}}, {line.x});
  }
  const Term product = whole.of("Where", 2);
  const Term is_zero = whole.of("Where", 0);
  const ClippedLine gate(product.of("Mul", 1));
  const bool is_guarded = is_zero.of("Equal", 0).value == product.of("Mul", 1).value &&
                          is_zero.of("Equal", 1).number() == 0 && whole.of("Where", 1).number() == 0;
  if (is_guarded && gate.x.node != nullptr && gate.x == product.of("Mul", 0).value && gate.slope == 1 &&
      gate.offset == 3) {
    become(graph, node, "HardSwish", {}, {gate.x});
  }
}

}  // namespace

// Readers go first, so that a larger formula is found before its parts.
void find_formulas(const Body& body) {
  NeededNodes needed(*body.graph);
  for (const Value result : body.results) needed.add(*result.node);
  needed.sweep([&](NodeData& node) {
    if (node.output_count() == 1 && node.outputs[0].dtype == DType::float32) {
      find_batch_norm(*body.graph, node);
      find_hard_activation(*body.graph, node);
    }
    for (const Value input : node.inputs) needed.add(*input.node);
  });
}

}  // namespace symgrad::detail::onnx_export
