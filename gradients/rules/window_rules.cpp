#include "../../autodiff/graph/node_data.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/nn/window/window_ops.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

// The op of that name, with the window of the node that is being differentiated.
Output with_same_window(const GradientContext& c, const std::string& name, const Inputs& inputs) {
  return apply_op(window_op(name), inputs, Handles::node(c.node()).attrs)[0];
}

Output sizes_of(const Output& x) { return cast<std::int32_t>(shape_of(x)); }

// A convolution and its two gradient ops are the partial derivatives of the trilinear form Σ dy conv(x, w), by dy, x
// and w. So each op's rule calls the other two, with its cotangent as the operand that it lacks.
void add_convolution(GradientRegistry& registry, const std::string& name) {
  constexpr int absent = -1;
  const auto add = [&](const char* suffix, int images, int filter, int results) {
    registry.add(name + suffix, [=](GradientContext& c) {
      const auto operand = [&](int input) { return input == absent ? c.grad(0) : c.input(input); };
      const auto needs = [&](int input) { return input != absent && c.needs(input); };
      const Output x = operand(images);
      const Output w = operand(filter);
      const Output dy = operand(results);
      if (needs(images)) c.set(images, with_same_window(c, name + "BackpropInput", {sizes_of(x), w, dy}));
      if (needs(filter)) c.set(filter, with_same_window(c, name + "BackpropFilter", {x, sizes_of(w), dy}));
      if (needs(results)) c.set(results, with_same_window(c, name, {x, w}));
    });
  };
  add("", 0, 1, absent);
  add("BackpropInput", absent, 1, 2);
  add("BackpropFilter", 0, absent, 2);
}

}  // namespace

void add_window_gradients(GradientRegistry& registry) {
  using Context = GradientContext;
  add_convolution(registry, "Conv2D");
  add_convolution(registry, "DepthwiseConv2dNative");
  registry.add("AvgPool",
               [](Context& c) { c.set(0, with_same_window(c, "AvgPoolGrad", {sizes_of(c.input(0)), c.grad(0)})); });
  registry.add("AvgPoolGrad", [](Context& c) { c.set(1, with_same_window(c, "AvgPool", {c.grad(0)})); });
  registry.add("MaxPool",
               [](Context& c) { c.set(0, with_same_window(c, "MaxPoolGrad", {c.input(0), c.output(0), c.grad(0)})); });
  // The positions of the maxima are locally constant, so only input 2, which is routed by them, has a gradient.
  const auto route = [](const char* transposed) {
    return [=](Context& c) {
      if (c.needs(2)) c.set(2, with_same_window(c, transposed, {c.input(0), c.input(1), c.grad(0)}));
    };
  };
  registry.add("MaxPoolGrad", route("MaxPoolGradGrad"));
  registry.add("MaxPoolGradGrad", route("MaxPoolGrad"));
}

}  // namespace symgrad::detail
