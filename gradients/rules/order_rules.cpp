// Rules for the ops that put the elements of each line in another order.
#include "../../ops/array/gather.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/order/scatter_in_lines.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

// Each value's gradient goes back to its place, which output 1 tells.
void picked_values_gradient(GradientContext& c) {
  c.set(0, scatter_in_lines(c.grad(0), c.output(1), dim(c.input(0), -1)));
}

void scatter_in_lines_gradient(GradientContext& c) {
  const int last = c.input(0).shape().rank() - 1;
  c.set(0, gather(c.grad(0), c.input(1), last, last));
}

}  // namespace

void add_order_gradients(GradientRegistry& registry) {
  registry.add("Sort", picked_values_gradient);
  registry.add("TopKV2", picked_values_gradient);
  registry.add("ScatterInLines", scatter_in_lines_gradient);
  for (const char* op : {"SearchSorted", "LowerBound", "UpperBound"}) registry.add_non_differentiable(op);
}

}  // namespace symgrad::detail
