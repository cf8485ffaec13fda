// Rules for the ops that only imported models hold.
#include "../../ops/array/fill.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/array/imported/imported.hpp"
#include "../../ops/array/scatter.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../registry.hpp"
#include "array_rules.hpp"

namespace symgrad::detail {
namespace {

void identity_n_gradient(GradientContext& c) {
  for (int i = 0; i < c.inputs(); ++i) {
    if (const std::optional<Gradient>& gradient = c.incoming(i)) c.set(i, *gradient);
  }
}

GradientFunction transposed_by(const OpDef& op) {
  return [&op](GradientContext& c) { c.set(0, apply_op(op, {c.grad(0), c.input(1), c.input(2)})[0]); };
}

// Output 3 tells where each value went. All other entries are the default.
void fill_empty_rows_gradient(GradientContext& c) {
  if (c.needs(1)) c.set(1, gather(c.grad(1), c.output(3)));
  if (c.needs(3)) c.set(3, reduce_sum(scatter_update(c.grad(1), expand_dims(c.output(3), 1), zeros_like(c.input(1)))));
}

}  // namespace

void add_imported_gradients(GradientRegistry& registry) {
  registry.add("IdentityN", identity_n_gradient);
  registry.add("PlaceholderWithDefault", reshaping_gradient);
  registry.add("SpaceToBatchND", transposed_by(batch_to_space_op()));
  registry.add("BatchToSpaceND", transposed_by(space_to_batch_op()));
  registry.add("SparseFillEmptyRows", fill_empty_rows_gradient);
  registry.add_non_differentiable("SparseReshape");
  registry.add_non_differentiable("BroadcastArgs");
}

}  // namespace symgrad::detail
