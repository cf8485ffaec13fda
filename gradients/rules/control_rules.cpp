// The rules of loops, branches and blocks. Each builds the node's body again, as its twin, and differentiates that.
#include "../../ops/array/dims.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/control/block.hpp"
#include "../../ops/control/if_builder.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../backpropagate.hpp"

namespace symgrad::detail {
namespace {

// Once the loop has run, its number of steps is known, so its twin is a Scan, whose stacks never have to grow.
void while_gradient(GradientContext& c) {
  const auto as_scan = [&](const Outputs& inputs) {
    std::vector<bool> wanted;
    for (int i = 0; i < c.outputs(); ++i) wanted.push_back(c.incoming(i).has_value());
    ScanBuilder scan(c.output(c.outputs() - 1), false);
    const Outputs arguments = scan.copy_step(c.node(), inputs, wanted).first;
    scan.finish(true);
    Outputs last;
    for (int i = 0; i < c.outputs() - 1; ++i) last.push_back(scan.last(arguments[ScanLayout::first_carry + i]));
    return last;
  };
  set_gradients(c, gradients_of_twin(c, c.node().inputs(), as_scan));
}

/// One branch of the gradient of an If, in that branch's own graph. Both lists have an entry for each input.
struct BranchGradients {
  Outputs inputs;
  MaybeGradients gradients;

  BranchGradients(const GradientContext& c, IfBuilder& builder, bool taken) {
    const Node node = c.node();
    const auto twin = [&](const Outputs& all) {
      const Body& body = branch_of(NodeContext(Handles::node(node)), taken);
      return InlinedBody(node.graph(), body, {all.begin() + first_if_capture, all.end()}).results();
    };
    FlatGradients flat;
    inputs = builder.build(taken, [&] {
      flat = FlatGradients::from(gradients_of_twin(c, node.inputs(), twin));
      Outputs results = node.inputs();
      results.insert(results.end(), flat.parts.begin(), flat.parts.end());
      return results;
    });
    flat.parts.assign(inputs.begin() + c.inputs(), inputs.end());
    gradients = flat.gradients();
  }

  bool is_dense(int i) const {
    const std::optional<Gradient>& gradient = gradients[i];
    return gradient && !gradient->is_sparse();
  }

  Output dense(int i) const {
    const std::optional<Gradient>& gradient = gradients[i];
    return gradient ? with_checked_shape(gradient->dense(), shape_of(inputs[i])) : zeros_like(inputs[i]);
  }

  IndexedSlices slices(int i) const {
    const Output shape = shape_of(inputs[i]);
    if (const std::optional<Gradient>& gradient = gradients[i]) {
      return {gradient->slices().values, cast<std::int64_t>(gradient->slices().indices), shape};
    }
    std::vector<Input> no_rows = dims_of(inputs[i]);
    no_rows[0] = 0;
    return {fill(no_rows, Input(0).output_like(inputs[i])), fill({0}, Input(0).output_like(shape)), shape};
  }

  /// Makes the gradient of input `i` sparse or dense, as both branches must agree. It is zero if this one has none.
  void complete(int i, bool is_sparse) { gradients[i] = is_sparse ? Gradient(slices(i)) : Gradient(dense(i)); }
};

// A gradient stays sparse unless one of the branches makes it dense.
void if_gradient(GradientContext& c) {
  IfBuilder builder(c.input(0));
  BranchGradients then(c, builder, true);
  BranchGradients otherwise(c, builder, false);
  for (int i = 0; i < c.inputs(); ++i) {
    if (!then.gradients[i] && !otherwise.gradients[i]) continue;
    const bool is_sparse = !then.is_dense(i) && !otherwise.is_dense(i);
    then.complete(i, is_sparse);
    otherwise.complete(i, is_sparse);
  }
  FlatGradients flat = FlatGradients::from(then.gradients);
  flat.parts = builder.finish(flat.parts, FlatGradients::from(otherwise.gradients).parts);
  MaybeGradients gradients = flat.gradients();
  for (int i = 0; i < c.inputs(); ++i) {
    std::optional<Gradient>& gradient = gradients[i];
    if (!gradient || !gradient->is_sparse()) continue;
    gradient = IndexedSlices{gradient->slices().values, gradient->slices().indices, shape_of(c.input(i))};
  }
  set_gradients(c, gradients);
}

// The block is computed again only when its gradient has arrived. The backward pass goes on only when all the block's
// gradients are done, since one that waited until the end of the run would keep the block's values alive.
void recompute_gradient(GradientContext& c) {
  const Node node = c.node();
  MaybeGradients incoming;
  for (int i = 0; i < c.outputs(); ++i) incoming.push_back(c.incoming(i));
  const Outputs arrived = FlatGradients::from(incoming).parts;
  Outputs inputs = node.inputs();
  for (Output& input : inputs) input = after(input, arrived);
  const auto twin = [&](const Outputs& all) {
    return InlinedBody(node.graph(), *node.attr<BodyPointer>("body"), all).results();
  };
  FlatGradients flat = FlatGradients::from(gradients_of_twin(c, inputs, twin));
  const Outputs done = flat.parts;
  auto part = flat.parts.begin();
  for (int i = 0; i < c.inputs(); part += flat.counts[i++]) {
    if (flat.counts[i] > 0 && !c.input(i).node().inputs().empty()) *part = after(*part, done);
  }
  set_gradients(c, flat.gradients());
}

void custom_rule_gradient(GradientContext& c) {
  const Node node = c.node();
  const auto counts = node.attr<std::vector<std::int64_t>>("counts");
  const Outputs inputs = node.inputs();
  Outputs arguments = {c.grad(0), c.output(0)};
  arguments.insert(arguments.end(), inputs.begin() + std::ssize(counts), inputs.end() - 1);
  const Outputs parts = InlinedBody(node.graph(), *node.attr<BodyPointer>("rule"), arguments).results();
  MaybeGradients gradients = FlatGradients{counts, parts}.gradients();
  // A mistake in a user's rule must not pass as broadcasting where the extents are unknown.
  for (int i = 0; i < std::ssize(gradients); ++i) {
    std::optional<Gradient>& gradient = gradients[i];
    if (gradient && !gradient->is_sparse()) gradient = with_checked_shape(gradient->dense(), shape_of(inputs[i]));
  }
  set_gradients(c, gradients);
}

}  // namespace

void add_control_gradients(GradientRegistry& registry) {
  registry.add("While", while_gradient);
  registry.add("If", if_gradient);
  registry.add("Recompute", recompute_gradient);
  registry.add("CustomGradient", custom_rule_gradient);
  registry.add("After", [](GradientContext& c) { c.set(0, c.incoming(0).value()); });
}

}  // namespace symgrad::detail
