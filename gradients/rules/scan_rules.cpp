// The gradient of a Scan is a Scan that runs the other way. Its body is the gradient of one step, which reads that
// step's residuals from the forward node's stacks, and recomputes the values that were not stacked.
#include <algorithm>

#include "../../ops/array/dims.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/gradient_ops.hpp"
#include "../../ops/control/carry_updates.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/elementwise/map_ops.hpp"
#include "../../ops/elementwise/short_floats.hpp"
#include "../backpropagate.hpp"
#include "../gradient_parts.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

/// Builds a value once the backward loop is finished.
using Deferred = std::function<Gradient()>;

// The rows of all steps, one after the other.
Output rows_of_all_steps(const Output& stack) {
  std::vector<Input> extents = dims_of(stack, 1);
  extents[0] = product_of(dims_of(stack, 0, 2));
  return reshape(stack, extents);
}

// For comparing sizes, an unknown extent counts as a typical batch.
double rough_size(const Output& value) {
  constexpr double typical_extent = 32;
  double size = 1;
  for (const std::int64_t extent : value.shape()) size *= extent == any ? typical_extent : static_cast<double>(extent);
  return size;
}

// Whether to stack `value`, an operand of `sum`, over the steps. It must differ from step to step, and be no larger
// than the sum or a few times the carries.
bool is_worth_stacking(ScanBuilder& loop, const Output& value, const Output& sum) {
  constexpr double most_states = 8;  // An LSTM's gates are as large as two of its states, and a wide layer as four.
  double state = 0;
  for (const Output& part : loop.carries()) state += rough_size(part);
  if (!loop.body().is_inside(value) || !loop.can_stack(value)) return false;
  return loop.is_slice(value) || rough_size(value) <= std::max(most_states * state, rough_size(sum));
}

// A sum over a step's rows, added up over the steps, is the same sum over the rows of all steps. So a weight's gradient
// becomes one large product after the loop.
std::optional<Deferred> sum_after_loop(ScanBuilder& loop, const Output& term) {
  const Node node = term.node();
  const Outputs inputs = node.inputs();
  if (!loop.body().is_inside(term)) return {};
  const std::optional<RowRule> rows = row_rule_of(Handles::node(node));
  if (!rows || !rows->is_summed(0)) return {};
  std::vector<int> stacks(inputs.size(), -1);
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const bool is_split = std::ranges::count(rows->split_inputs, i) > 0;
    if (is_split ? !is_worth_stacking(loop, inputs[i], term) : loop.body().is_inside(inputs[i])) return {};
  }
  for (const int i : rows->split_inputs) stacks[i] = loop.add_stack(inputs[i]);
  return [=, &loop]() -> Gradient {
    Outputs whole = inputs;
    for (std::size_t i = 0; i < stacks.size(); ++i) {
      if (stacks[i] >= 0) whole[i] = rows_of_all_steps(loop.stacked(stacks[i]));
    }
    return apply_op(node.op(), whole, Handles::node(node).attrs)[term.slot()];
  };
}

Deferred sum_in_carry(ScanBuilder& loop, const Output& capture, const Output& term) {
  const Output total = loop.add_carry(zeros_like(capture));
  loop.set_next(total, total + term);
  return [=, &loop]() -> Gradient { return loop.last(total); };
}

// Returns terms that add up to the gradient of a captured value over all steps.
std::vector<Deferred> sum_over_steps(ScanBuilder& loop, const Output& capture, const Gradient& gradient) {
  if (gradient.is_sparse()) {
    const IndexedSlices slices = gradient.slices();
    if (!loop.can_stack(slices.values) || !loop.can_stack(slices.indices))
      return {sum_in_carry(loop, capture, gradient)};
    return {[&loop, capture, values = loop.add_stack(slices.values), indices = loop.add_stack(slices.indices)] {
      return Gradient(IndexedSlices{rows_of_all_steps(loop.stacked(values)), rows_of_all_steps(loop.stacked(indices)),
                                    shape_of(capture)});
    }};
  }
  constexpr std::size_t most_parts = 16;
  std::vector<Deferred> parts;
  std::optional<Output> rest;
  Outputs terms = {gradient};
  for (std::size_t next = 0; next < terms.size(); ++next) {
    const Output term = terms[next];
    const Outputs operands = term.node().inputs();
    const auto is_whole = [&](const Output& operand) { return type_of(operand).shape == type_of(term).shape; };
    if (&term.node().op() == &map_op("AddV2") && terms.size() < most_parts && std::ranges::all_of(operands, is_whole)) {
      terms.insert(terms.end(), operands.begin(), operands.end());
    } else if (std::optional<Deferred> part = sum_after_loop(loop, term)) {
      parts.push_back(*part);
    } else {
      rest = rest ? *rest + term : term;
    }
  }
  if (rest) parts.push_back(sum_in_carry(loop, capture, *rest));
  return parts;
}

// The output of the forward node that stacks a value of its step, or `outputs()` if none does.
int stack_number(const GradientContext& c, const ScanLayout& layout, Value inner) {
  const std::vector<Value>& results = c.node().attr<BodyPointer>("body")->results;
  return static_cast<int>(std::find(results.begin() + layout.carries, results.end(), inner) - results.begin());
}

// Returns a carry as it was before a step: from its stack or, if the step only scatters into it, by undoing those
// updates. `versions` then gets the carry's value after each update.
Output carry_before_step(GradientContext& c, const ScanLayout& layout, ScanBuilder& loop, int carry,
                         std::vector<std::pair<Value, Output>>& versions) {
  const Body& body = *c.node().attr<BodyPointer>("body");
  const auto slice_of = [&](Value inner) { return loop.add_slice(c.output(stack_number(c, layout, inner))); };
  const std::vector<NodeData*> updates = updates_of_carry(body, carry);
  const auto can_undo = [&](const NodeData* update) {
    const std::optional<Value> old = find_overwritten(body, *update);
    return old && std::max(stack_number(c, layout, *old), stack_number(c, layout, update->inputs[1])) < c.outputs();
  };
  if (updates.empty() || !std::ranges::all_of(updates, can_undo)) {
    return slice_of(body.arguments[ScanLayout::first_carry + carry]);
  }
  const Output after = loop.add_carry(c.output(carry));
  Output value = after;
  for (NodeData* update : updates) {
    versions.emplace_back(Value{update}, value);
    const Output places = slice_of(update->inputs[1]);
    value = apply_op(scatter_update_op(), {value, places, slice_of(*find_overwritten(body, *update))})[0];
  }
  loop.set_next(after, value, false);
  return value;
}

// For each node of a step, whether it depends on eigenvalues or singular values. The backward step recomputes such
// nodes, since a second derivative must see them as functions of those values (`Engine::gives_spectrum`).
std::vector<bool> find_functions_of_spectra(const Body& body) {
  std::vector<bool> depends;
  const auto passes_on = [&](Value input) {
    const bool is_spectrum = input.slot == 0 && input.node->op->engine->gives_spectrum;
    return is_float(input.type().dtype) && (is_spectrum || depends[input.node->id]);
  };
  for (const NodeData& node : body.graph->nodes) depends.push_back(std::ranges::any_of(node.inputs, passes_on));
  return depends;
}

// Builds one forward step in the backward loop. `arguments` starts as the node's inputs.
Outputs replay_step(GradientContext& c, const ScanLayout& layout, ScanBuilder& loop, Outputs& arguments) {
  const BodyPointer body = c.node().attr<BodyPointer>("body");
  std::vector<std::pair<Value, Output>> versions;
  arguments[0] = loop.index();
  for (int i = ScanLayout::first_carry; i < c.inputs(); ++i) {
    if (i < layout.first_slice)
      arguments[i] = carry_before_step(c, layout, loop, i - ScanLayout::first_carry, versions);
    if (layout.is_slice(i)) arguments[i] = loop.add_slice(c.input(i));
    if (i >= layout.first_capture && c.needs(i)) arguments[i] = fresh_alias(arguments[i]);
  }
  const InlinedBody step(c.node().graph(), *body, arguments);
  for (const auto& [inner, version] : versions) loop.body().substitute(step[inner], version);
  const std::vector<bool> is_recomputed = find_functions_of_spectra(*body);
  for (int i = layout.carries; i < c.outputs(); ++i) {
    const Value inner = body->results[i];
    if (inner.node->inputs.empty() || is_recomputed[inner.node->id]) continue;
    loop.body().substitute(step[inner], loop.add_slice(c.output(i)));
  }
  return step.results();
}

void scan_gradient(GradientContext& c) {
  const ScanLayout layout{NodeContext(Handles::node(c.node()))};
  ScanBuilder loop(c.input(0), !c.node().attr<bool>("reverse"));
  Outputs arguments = c.node().inputs();
  const Outputs results = replay_step(c, layout, loop, arguments);

  std::vector<Seed> seeds;
  Outputs carries(layout.first_slice);  // The cotangent carries, by the index of their input.
  for (int i = 0; i < c.outputs(); ++i) {
    if (i < layout.carries && is_float(results[i].dtype())) {
      carries[ScanLayout::first_carry + i] = loop.add_carry(c.grad(i));
      seeds.push_back({results[i], carries[ScanLayout::first_carry + i]});
    } else if (c.incoming(i)) {
      seeds.push_back({results[i], loop.add_slice(c.grad(i))});
    }
  }
  std::vector<int> wanted;
  Outputs xs;
  for (int i = ScanLayout::first_carry; i < c.inputs(); ++i) {
    if (i < layout.first_slice ? !is_float(arguments[i].dtype()) : !c.needs(i)) continue;
    wanted.push_back(i);
    xs.push_back(arguments[i]);
  }
  const MaybeGradients gradients = backpropagate(seeds, xs, c.registry());

  std::vector<std::vector<Deferred>> parts(c.inputs());
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    const int i = wanted[k];
    const std::optional<Gradient>& gradient = gradients[k];
    if (i < layout.first_slice) {
      loop.set_next(carries[i], gradient ? gradient->dense() : zeros_like(carries[i]), c.needs(i));
      if (c.needs(i)) parts[i] = {[&, i] { return Gradient(loop.last(carries[i])); }};
    } else if (gradient && i < layout.first_capture) {
      // A rule may take its extents from data, which would leave those of the stack unknown.
      const Output slice = with_checked_shape(gradient->dense(), shape_of(arguments[i]));
      parts[i] = {[&, stack = loop.add_stack(slice)] { return Gradient(loop.stacked(stack)); }};
    } else if (gradient) {
      const Output capture = widened(c.input(i));
      parts[i] = sum_over_steps(loop, capture, cast_gradient(*gradient, capture.dtype()));
    }
  }
  loop.finish(true);
  for (int i = 0; i < c.inputs(); ++i) {
    std::optional<Gradient> total;
    for (const Deferred& part : parts[i]) total = total ? total->plus(part()) : part();
    if (total) c.set(i, cast_gradient(*total, c.input(i).dtype()));
  }
}

}  // namespace

void add_scan_gradients(GradientRegistry& registry) { registry.add("Scan", scan_gradient); }

}  // namespace symgrad::detail
