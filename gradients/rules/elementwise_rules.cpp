// A zero gradient must stay zero where the local derivative is inf or NaN, so these rules multiply by the incoming
// gradient with multiply_no_nan and divide it with xdivy.
#include "../../ops/elementwise/elementwise.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

void add_gradient(GradientContext& c) {
  c.set(0, c.grad(0));
  c.set(1, c.grad(0));
}

void sub_gradient(GradientContext& c) {
  c.set(0, c.grad(0));
  if (c.needs(1)) c.set(1, -c.grad(0));
}

// z = x y   =>   dx = y dz,   dy = x dz.   A factor whose zero hid the other's inf or NaN still does.
template <bool GuardsX, bool GuardsY>
void product_gradient(GradientContext& c) {
  if (c.needs(0)) c.set(0, (GuardsY ? zero_product : multiply_no_nan)(c.input(1), c.grad(0)));
  if (c.needs(1)) c.set(1, (GuardsX ? zero_product : multiply_no_nan)(c.input(0), c.grad(0)));
}

// z = x / y   =>   dx = dz / y,   dy = -(dz / y) z.   Reusing z avoids y², which overflows first.
void div_gradient(GradientContext& c) {
  const Output dx = xdivy(c.grad(0), c.input(1));
  c.set(0, dx);
  if (c.needs(1)) c.set(1, -multiply_no_nan(c.output(0), dx));
}

// As above, but where x is 0, z is 0 for every y.
void xdivy_gradient(GradientContext& c) {
  const Output dx = xdivy(c.grad(0), c.input(1));
  c.set(0, dx);
  if (c.needs(1)) c.set(1, -zero_product(c.output(0), dx));
}

// The gradient goes to input `first` where `takes_first`, and to the next input elsewhere.
void route(GradientContext& c, int first, const Output& takes_first) {
  if (c.needs(first)) c.set(first, where(takes_first, c.grad(0), 0));
  if (c.needs(first + 1)) c.set(first + 1, where(takes_first, 0, c.grad(0)));
}

// For y = f(x) with an op z = fGrad(y, g) = s(y) g, whose own gradient is dy = s'(y) g dz and dg = s(y) dz.
void add_pair(GradientRegistry& registry, const std::string& name, Output (*slope_derivative)(const Output& y)) {
  const std::string grad_op = name + "Grad";
  registry.add(name, [grad_op](GradientContext& c) { c.set(0, apply_map(grad_op, {c.output(0), c.grad(0)})); });
  registry.add(grad_op, [grad_op, slope_derivative](GradientContext& c) {
    if (c.needs(0)) c.set(0, multiply_no_nan(slope_derivative(c.input(0)), zero_product(c.input(1), c.grad(0))));
    if (c.needs(1)) c.set(1, apply_map(grad_op, {c.input(0), c.grad(0)}));
  });
}

}  // namespace

void add_elementwise_gradients(GradientRegistry& registry) {
  using Context = GradientContext;
  registry.add("AddV2", add_gradient);
  registry.add("Sub", sub_gradient);
  registry.add("Mul", product_gradient<false, false>);
  registry.add("MulNoNan", product_gradient<false, true>);
  registry.add("ZeroProduct", product_gradient<true, true>);
  registry.add("RealDiv", div_gradient);
  registry.add("Xdivy", xdivy_gradient);
  registry.add("Neg", [](Context& c) { c.set(0, -c.grad(0)); });
  registry.add("Square", [](Context& c) { c.set(0, multiply_no_nan(2 * c.input(0), c.grad(0))); });
  registry.add("Maximum", [](Context& c) { route(c, 0, c.input(0) >= c.input(1)); });
  registry.add("Minimum", [](Context& c) { route(c, 0, c.input(0) <= c.input(1)); });
  registry.add("SelectV2", [](Context& c) { route(c, 1, c.input(0)); });
  registry.add("Cast", [](Context& c) { c.set(0, cast(c.grad(0), c.input(0).dtype())); });
  registry.add("Checked", [](Context& c) { c.set(0, c.grad(0)); });

  registry.add("Exp", [](Context& c) { c.set(0, multiply_no_nan(c.output(0), c.grad(0))); });
  registry.add("Log", [](Context& c) { c.set(0, xdivy(c.grad(0), c.input(0))); });
  add_pair(registry, "Sqrt", [](const Output& y) { return -0.5 / square(y); });
  add_pair(registry, "Tanh", [](const Output& y) { return -2 * y; });
  add_pair(registry, "Sigmoid", [](const Output& y) { return 1 - 2 * y; });
  // The result has the sign that the input had, and reading it lets the input go.
  registry.add("Relu", [](Context& c) { c.set(0, apply_map("ReluGrad", {c.grad(0), c.output(0)})); });
  registry.add("ReluGrad", [](Context& c) { c.set(0, apply_map("ReluGrad", {c.grad(0), c.input(1)})); });

  for (const char* op :
       {"Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual", "LogicalAnd", "LogicalOr", "LogicalNot"}) {
    registry.add_non_differentiable(op);
  }
}

}  // namespace symgrad::detail
