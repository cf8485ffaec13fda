#include "../../autodiff/graph/node_data.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/nn/attention/inputs.hpp"
#include "../../ops/op_table.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

Outputs with_same_attrs(const GradientContext& c, std::string_view op, const Inputs& inputs) {
  return apply_op(*standard_ops().find(op), inputs, Handles::node(c.node()).attrs);
}

// Output 1 is the scale s = (variance + ε)^(-1/2). It has a cotangent ds only in higher derivatives, which adds -s² y
// ds / n to dx, for the result y and rows of n elements.
void standardize_gradient(GradientContext& c) {
  const Output y = c.output(0);
  const Output scale = c.output(1);
  const Output dx = apply_op(*standard_ops().find("StandardizeGrad"), {y, scale, c.grad(0)})[0];
  c.set(0, c.incoming(1) ? dx - y * (square(scale) * c.grad(1) / cast(dim(y, -1), y.dtype())) : dx);
}

void bias_add_gradient(GradientContext& c) {
  c.set(0, c.grad(0));
  if (c.needs(1)) c.set(1, with_same_attrs(c, "BiasAddGrad", {c.grad(0)})[0]);
}

void attention_gradient(GradientContext& c) {
  Outputs inputs = c.node().inputs();
  inputs.push_back(c.grad(0));
  if (c.needs(bias_input)) c.set(bias_input, with_same_attrs(c, "AttentionBiasGrad", inputs)[0]);
  if (!c.needs(query_input) && !c.needs(key_input) && !c.needs(value_input)) return;
  const Outputs gradients = with_same_attrs(c, "AttentionGrad", inputs);
  for (int i = 0; i < std::ssize(gradients); ++i) c.set(i, gradients[i]);
}

}  // namespace

void add_layer_gradients(GradientRegistry& registry) {
  registry.add("Standardize", standardize_gradient);
  registry.add("BiasAdd", bias_add_gradient);
  registry.add("Attention", attention_gradient);
  registry.add("L2Loss", [](GradientContext& c) { c.set(0, multiply_no_nan(c.input(0), c.grad(0))); });
  for (const char* op : {"StandardizeGrad", "BiasAddGrad", "AttentionGrad", "AttentionBiasGrad"}) {
    registry.add(op, gradient_of_expansion);
  }
}

}  // namespace symgrad::detail
