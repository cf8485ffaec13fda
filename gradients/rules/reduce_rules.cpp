#include "../../ops/array/dims.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/reduce/cumulative.hpp"
#include "../../ops/reduce/gradient_ops.hpp"
#include "../../ops/reduce/reduction.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

void spread(GradientContext& c, const Output& grad) {
  c.set(0, broadcast_to(with_reduced_axes(c.node(), grad), shape_of(c.input(0))));
}

// The elements that equal the result share its gradient.
void extreme_gradient(GradientContext& c) {
  const Node node = c.node();
  const Output is_extreme = cast(equal(c.input(0), with_reduced_axes(node, c.output(0))), c.input(0).dtype());
  const Output ties = reduce_sum(is_extreme, {reduced_axes(node), node.attr<bool>("keep_dims")});
  c.set(0, multiply_no_nan(is_extreme, with_reduced_axes(node, xdivy(c.grad(0), ties))));
}

// Each element gets the product of the others: those before it times those after it, one axis at a time.
void prod_gradient(GradientContext& c) {
  Output factors = c.input(0);
  Output grad = with_reduced_axes(c.node(), c.grad(0));
  for (const int axis : reduced_axes(c.node())) {
    const Output before = cumprod(factors, axis, {.exclusive = true});
    grad = multiply_no_nan(before * cumprod(factors, axis, {.exclusive = true, .reverse = true}), grad);
    factors = reduce_prod(factors, {.axes = {axis}, .keep_dims = true});
  }
  c.set(0, grad);
}

int cumulative_axis(const GradientContext& c) {
  return fixed_axes(c.input(c.inputs() - 1), c.input(0).shape().rank())[0];
}

void cumsum_gradient(GradientContext& c) {
  const Node node = c.node();
  c.set(0, cumsum(c.grad(0), cumulative_axis(c), {node.attr<bool>("exclusive"), !node.attr<bool>("reverse")}));
}

// dx[k] = (the product before k) (the sum over later results i of dy[i] times the factors between k and i).
void cumprod_gradient(GradientContext& c) {
  const Output x = c.input(0);
  const int axis = cumulative_axis(c);
  const bool reverse = c.node().attr<bool>("reverse");
  if (c.node().attr<bool>("exclusive")) {
    return c.set(0, multiply_no_nan(c.output(0), linear_recurrence(x, c.grad(0), axis, !reverse)));
  }
  const Output later = c.grad(0) + linear_recurrence(x, multiply_no_nan(x, c.grad(0)), axis, !reverse);
  c.set(0, multiply_no_nan(cumprod(x, axis, {.exclusive = true, .reverse = reverse}), later));
}

// h[i + 1] = a[i] h[i] + b[i]   =>   db is the same recurrence on dh, from the other end,   da = h db.
void recurrence_gradient(GradientContext& c) {
  const Output db = linear_recurrence(c.input(0), c.grad(0), cumulative_axis(c), !c.node().attr<bool>("reverse"));
  if (c.needs(0)) c.set(0, zero_product(c.output(0), db));
  c.set(1, db);
}

}  // namespace

void add_reduce_gradients(GradientRegistry& registry) {
  using Context = GradientContext;
  registry.add("Sum", [](Context& c) { spread(c, c.grad(0)); });
  registry.add("Mean", [](Context& c) { spread(c, c.grad(0) / reduced_count(c.node())); });
  registry.add("SumToShape", [](Context& c) { c.set(0, broadcast_to(c.grad(0), shape_of(c.input(0)))); });
  registry.add("Max", extreme_gradient);
  registry.add("Min", extreme_gradient);
  registry.add("Prod", prod_gradient);
  registry.add("Cumsum", cumsum_gradient);
  registry.add("Cumprod", cumprod_gradient);
  registry.add("LinearRecurrence", recurrence_gradient);
  for (const char* op : {"All", "Any", "ArgMax", "ArgMin"}) registry.add_non_differentiable(op);
}

}  // namespace symgrad::detail
