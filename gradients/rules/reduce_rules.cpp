#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/reduce/reduction.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

void spread(GradientContext& c, const Output& grad) {
  c.set(0, broadcast_to(with_reduced_axes(c.node(), grad), shape_of(c.input(0))));
}

}  // namespace

void add_reduce_gradients(GradientRegistry& registry) {
  using Context = GradientContext;
  registry.add("Sum", [](Context& c) { spread(c, c.grad(0)); });
  registry.add("Mean", [](Context& c) { spread(c, c.grad(0) / reduced_count(c.node())); });
  registry.add("SumToShape", [](Context& c) { c.set(0, broadcast_to(c.grad(0), shape_of(c.input(0)))); });
}

}  // namespace symgrad::detail
