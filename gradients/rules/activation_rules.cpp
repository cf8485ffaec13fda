#include "../../autodiff/graph/node_data.hpp"
#include "../../ops/elementwise/activation_constants.hpp"
#include "../../ops/elementwise/apply_map.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

enum class Reads { input, result };

// The op NameGrad(g, v), with the attrs of the node.
Output apply_grad_op(const GradientContext& c, const std::string& grad_op, const Output& g, const Output& v) {
  return apply_map(grad_op, {g, v}, Handles::node(c.node()).attrs);
}

void add_forward(GradientRegistry& registry, const std::string& name, Reads reads) {
  registry.add(name, [grad_op = name + "Grad", reads](GradientContext& c) {
    c.set(0, apply_grad_op(c, grad_op, c.grad(0), reads == Reads::input ? c.input(0) : c.output(0)));
  });
}

// The rule of a gradient op z = s(v) g, for the slope s at the forward op's input or result v:  dg = s(v) dz.
// s is piecewise constant, except that for Elu and Selu it is v plus a constant where v < 0, so there dv = g dz.
void add_backward(GradientRegistry& registry, const std::string& name, bool is_exponential) {
  registry.add(name + "Grad", [grad_op = name + "Grad", is_exponential](GradientContext& c) {
    if (c.needs(0)) c.set(0, apply_grad_op(c, grad_op, c.grad(0), c.input(1)));
    if (c.needs(1) && is_exponential) c.set(1, where(c.input(1) < 0, zero_product(c.input(0), c.grad(0)), 0));
  });
}

// y = scale x, or scale alpha (e^x - 1) for x < 0. The slope is computed from x, since from y it cancels far below 0.
GradientFunction exponential_unit_gradient(double scale, double alpha) {
  return [=](GradientContext& c) {
    const Output x = c.input(0);
    c.set(0, multiply_no_nan(where(x < 0, scale * alpha * exp(x), scale), c.grad(0)));
  };
}

}  // namespace

void add_activation_gradients(GradientRegistry& registry) {
  // These read the result, so that the input need not be kept as a residual.
  for (const char* name : {"Relu", "Relu6"}) add_forward(registry, name, Reads::result);
  registry.add("Elu", exponential_unit_gradient(1, 1));
  registry.add("Selu", exponential_unit_gradient(selu_scale, selu_alpha));
  add_forward(registry, "LeakyRelu", Reads::input);
  for (const char* name : {"Relu", "Relu6", "LeakyRelu"}) add_backward(registry, name, false);
  for (const char* name : {"Elu", "Selu"}) add_backward(registry, name, true);
  for (const std::string name : {"Softplus", "Softsign", "Gelu", "GeluErf", "Silu", "Mish"}) {
    add_forward(registry, name, Reads::input);
    registry.add(name + "Grad", gradient_of_expansion);
  }
}

}  // namespace symgrad::detail
