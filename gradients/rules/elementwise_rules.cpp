// A zero gradient must stay zero where the local derivative is inf or NaN, so these rules multiply by the incoming
// gradient with multiply_no_nan and divide it with xdivy.
#include "../../autodiff/graph/node_data.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/elementwise/apply_map.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/elementwise/map_ops.hpp"
#include "../gradient_parts.hpp"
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

// z = x y   =>   dx = y dz,   dy = x dz.   An operand with a zero guard keeps it in the gradient.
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

// As for division, but where x is 0, z is 0 for every y.
void xdivy_gradient(GradientContext& c) {
  const Output dx = xdivy(c.grad(0), c.input(1));
  c.set(0, dx);
  if (c.needs(1)) c.set(1, -zero_product(c.output(0), dx));
}

// As division, but nothing flows where y is 0.
void div_no_nan_gradient(GradientContext& c) {
  const Output dx = xdivy(where(equal(c.input(1), 0), 0, c.grad(0)), c.input(1));
  c.set(0, dx);
  if (c.needs(1)) c.set(1, -multiply_no_nan(c.output(0), dx));
}

// z = x - q y, for a quotient q that is constant between steps.
void remainder_gradient(GradientContext& c, Output (*quotient)(Input x, Input y)) {
  c.set(0, c.grad(0));
  if (c.needs(1)) c.set(1, -multiply_no_nan(quotient(c.input(0), c.input(1)), c.grad(0)));
}

Output truncated_quotient(Input x, Input y) { return sign(x) * sign(y) * floor_div(abs(x), abs(y)); }

// z = x^y   =>   dx = y x^(y - 1) dz, which is 0 if y is,   dy = z log(x) dz, which is taken as 0 unless x > 0.
void pow_gradient(GradientContext& c) {
  const Output x = c.input(0);
  const Output y = c.input(1);
  if (c.needs(0)) c.set(0, multiply_no_nan(multiply_no_nan(pow(x, y - 1), y), c.grad(0)));
  if (c.needs(1)) c.set(1, multiply_no_nan(multiply_no_nan(c.output(0), log(where(x <= 0, 1, x))), c.grad(0)));
}

// z = atan2(y, x)   =>   dy = x dz / r²,   dx = -y dz / r².   Scaling the point keeps r² within the floats.
void atan2_gradient(GradientContext& c) {
  const Output scale = stop_gradient(maximum(abs(c.input(0)), abs(c.input(1))));
  const Output y = c.input(0) / scale;
  const Output x = c.input(1) / scale;
  const Output share = xdivy(c.grad(0), (square(x) + square(y)) * scale);
  if (c.needs(0)) c.set(0, multiply_no_nan(x, share));
  if (c.needs(1)) c.set(1, -multiply_no_nan(y, share));
}

// z = x log(Shift + y). Where x is 0 and the logarithm is not finite, both derivatives are taken as 0.
template <int Shift>
void xlogy_gradient(GradientContext& c) {
  const Output x = c.input(0);
  const Output y = where(logical_and(equal(x, 0), c.input(1) <= -Shift), 1 - Shift, c.input(1));
  if (c.needs(0)) c.set(0, multiply_no_nan(Shift == 0 ? log(y) : log1p(y), c.grad(0)));
  if (c.needs(1)) c.set(1, multiply_no_nan(xdivy(x, c.input(1) + Shift), c.grad(0)));
}

void squared_difference_gradient(GradientContext& c) {
  const Output dx = multiply_no_nan(2 * (c.input(0) - c.input(1)), c.grad(0));
  c.set(0, dx);
  if (c.needs(1)) c.set(1, -dx);
}

void add_n_gradient(GradientContext& c) {
  for (int i = 0; i < c.inputs(); ++i) c.set(i, *c.incoming(0));
}

// The gradient goes to input `first` where `takes_first`, and to the next input elsewhere.
void route(GradientContext& c, int first, const Output& takes_first) {
  if (c.needs(first)) c.set(first, where(takes_first, c.grad(0), 0));
  if (c.needs(first + 1)) c.set(first + 1, where(takes_first, 0, c.grad(0)));
}

// y = sigmoid(x)   =>   dx = y (1 - y) dy.   For large x, 1 - y cancels, so it is computed as sigmoid(-x). A loop uses
// y alone, since keeping x as a residual of every step slows an LSTM by 5 to 10%.
void sigmoid_gradient(GradientContext& c) {
  const Output y = c.output(0);
  if (!Handles::graph(y).loop_indices.empty()) return c.set(0, apply_map("SigmoidGrad", {y, c.grad(0)}));
  c.set(0, multiply_no_nan(sigmoid(-c.input(0)) * y, c.grad(0)));
}

using SlopeDerivative = Output (*)(const Output& y);

// Adds the rule of a gradient op z = fGrad(y, g) = s(y) g, where s is the slope of f in terms of its result y:
// dy = s'(y) g dz,   dg = s(y) dz.
void add_grad_op(GradientRegistry& registry, const std::string& grad_op, SlopeDerivative slope_derivative) {
  registry.add(grad_op, [grad_op, slope_derivative](GradientContext& c) {
    if (c.needs(0)) c.set(0, multiply_no_nan(slope_derivative(c.input(0)), zero_product(c.input(1), c.grad(0))));
    if (c.needs(1)) c.set(1, apply_map(grad_op, {c.input(0), c.grad(0)}));
  });
}

// Adds the rules of y = f(x) and of its gradient op fGrad.
void add_pair(GradientRegistry& registry, const std::string& name, SlopeDerivative slope_derivative) {
  const std::string grad_op = name + "Grad";
  registry.add(name, [grad_op](GradientContext& c) { c.set(0, apply_map(grad_op, {c.output(0), c.grad(0)})); });
  add_grad_op(registry, grad_op, slope_derivative);
}

using X = const Output&;

/// The derivative of the op y = f(x), or its reciprocal, in terms of x and y.
struct Derivative {
  const char* op;
  Output (*function)(X x, X y);
};

// dx = function(x, y) dy.
constexpr Derivative slopes[] = {{"Square", [](X x, X) { return 2 * x; }},
                                 {"Abs", [](X x, X) { return sign(x); }},
                                 {"Exp", [](X, X y) { return y; }},
                                 {"Expm1", [](X x, X) { return exp(x); }},
                                 {"Sin", [](X x, X) { return cos(x); }},
                                 {"Cos", [](X x, X) { return -sin(x); }},
                                 {"Tan", [](X, X y) { return 1 + square(y); }},
                                 {"Sinh", [](X x, X) { return cosh(x); }},
                                 {"Cosh", [](X x, X) { return sinh(x); }}};

// dx = dy / function(x, y). Near 1, (1 - x) (1 + x) keeps the digits that 1 - x² loses.
constexpr Derivative inverse_slopes[] = {{"Log", [](X x, X) { return x; }},
                                         {"Log1p", [](X x, X) { return 1 + x; }},
                                         {"Asin", [](X x, X) { return sqrt((1 - x) * (1 + x)); }},
                                         {"Acos", [](X x, X) { return -sqrt((1 - x) * (1 + x)); }},
                                         {"Atan", [](X x, X) { return 1 + square(x); }},
                                         {"Asinh", [](X, X y) { return cosh(y); }},
                                         {"Acosh", [](X, X y) { return sinh(y); }},
                                         {"Atanh", [](X x, X) { return (1 - x) * (1 + x); }}};

void add_function_gradients(GradientRegistry& registry) {
  using Context = GradientContext;
  for (const Derivative& row : slopes) {
    registry.add(row.op,
                 [&row](Context& c) { c.set(0, multiply_no_nan(row.function(c.input(0), c.output(0)), c.grad(0))); });
  }
  for (const Derivative& row : inverse_slopes) {
    registry.add(row.op, [&row](Context& c) { c.set(0, xdivy(c.grad(0), row.function(c.input(0), c.output(0)))); });
  }
  add_pair(registry, "Sqrt", [](X y) { return -0.5 / square(y); });
  add_pair(registry, "Rsqrt", [](X y) { return -1.5 * square(y); });
  add_pair(registry, "Reciprocal", [](X y) { return -2 * y; });
  add_pair(registry, "Tanh", [](X y) { return -2 * y; });
  registry.add("Sigmoid", sigmoid_gradient);
  add_grad_op(registry, "SigmoidGrad", [](X y) { return 1 - 2 * y; });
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
  registry.add("Div", div_gradient);
  registry.add("DivNoNan", div_no_nan_gradient);
  registry.add("FloorMod", [](Context& c) { remainder_gradient(c, floor_div); });
  registry.add("TruncateMod", [](Context& c) { remainder_gradient(c, truncated_quotient); });
  registry.add("Pow", pow_gradient);
  registry.add("Atan2", atan2_gradient);
  registry.add("Xlogy", xlogy_gradient<0>);
  registry.add("Xlog1py", xlogy_gradient<1>);
  registry.add("SquaredDifference", squared_difference_gradient);
  registry.add("AddN", add_n_gradient);
  registry.add("Select", gradient_of_expansion);
  registry.add("ClipByValue", gradient_of_expansion);
  registry.add("Maximum", [](Context& c) { route(c, 0, c.input(0) >= c.input(1)); });
  registry.add("Minimum", [](Context& c) { route(c, 0, c.input(0) <= c.input(1)); });
  registry.add("SelectV2", [](Context& c) { route(c, 1, c.input(0)); });
  registry.add("Cast", [](Context& c) {
    // A sparse gradient stays sparse through the cast of a 16-bit table.
    const DType dtype = c.input(0).dtype();
    const bool is_short = is_short_float(dtype) || is_short_float(c.output(0).dtype());
    c.set(0, is_short ? cast_gradient(c.incoming(0).value(), dtype) : Gradient(cast(c.grad(0), dtype)));
  });
  registry.add("Checked", [](Context& c) { c.set(0, c.grad(0)); });
  registry.add("CheckedShape", [](Context& c) { c.set(0, c.grad(0)); });
  add_function_gradients(registry);

  for (const char* op :
       {"Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual", "LogicalAnd", "LogicalOr", "LogicalNot",
        "IsNan", "IsInf", "IsFinite", "Sign", "Floor", "Ceil", "Round", "FloorDiv", "TruncateDiv"}) {
    registry.add_non_differentiable(op);
  }
  for (const auto& [synonym, name] : map_synonyms) {
    const GradientFunction rule = *registry.find(name);
    rule ? registry.add(synonym, rule) : registry.add_non_differentiable(synonym);
  }
}

}  // namespace symgrad::detail
