// Loops and branches get batched bodies. If the predicate differs by row, a body runs while any row needs it, and the
// other rows ignore its results.
#include "../../../ops/array/shape.hpp"
#include "../../../ops/control/if_builder.hpp"
#include "../../../ops/control/scan_builder.hpp"
#include "../../../ops/elementwise/check.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../../ops/reduce/reduce.hpp"
#include "../../backpropagate.hpp"
#include "../../custom_gradient.hpp"
#include "../../recompute.hpp"
#include "../rule_walk.hpp"
#include "rules.hpp"

namespace symgrad::detail {
namespace {

Output next_carry(const BatchStep& s, int carry, const ActiveRows& active, const Rows& next, const Rows& current) {
  const bool is_kept = next.when_idle == s.attr<BodyPointer>("body")->arguments[ScanLayout::first_carry + carry];
  return is_kept ? next.value : active.choose(s.batcher.batched(next), current.value);
}

void batch_uneven_while(BatchStep& s) {
  Batcher& batcher = s.batcher;
  const int carries = s.attr<int>("carries");
  ScanBuilder loop(s.input(0), false);
  const Output starts = batcher.active_and(s.batched(ScanLayout::first_carry));
  const Output goes_on = loop.add_carry(reduce_any(starts));
  const Output steps = loop.add_carry(s.zeros(DType::int64, batcher.with_count({})));
  RowList arguments = s.inputs;
  arguments[0] = {loop.index()};
  const std::span<Rows> state = std::span(arguments).subspan(ScanLayout::first_carry, carries);
  state[0] = {starts, true};
  for (Rows& carry : state) carry = {loop.add_carry(batcher.batched(carry)), true};
  const ActiveRows active(state[0].value);
  const RowList results = batcher.run_for(active, *s.attr<BodyPointer>("body"), arguments);
  for (int i = 0; i < carries; ++i) {
    const Output next = next_carry(s, i, active, results[i], state[i]);
    loop.set_next(state[i].value, next, s.used[i]);
    if (i == 0) loop.set_next(goes_on, reduce_any(next));
  }
  loop.set_next(steps, steps + cast<std::int64_t>(active.holds()), s.used[carries]);
  loop.finish_while();
  for (int i = 0; i < carries; ++i) s.set(i, loop.last(state[i].value));
  s.set(carries, loop.last(steps));
}

// The step of a loop, without the stacks that nothing reads. `slots` gets the node's output index for each result.
Body used_step(const BatchStep& s, std::vector<int>& slots) {
  Body step = *s.attr<BodyPointer>("body");
  const std::vector<Value> results = std::exchange(step.results, {});
  for (int i = 0; i < std::ssize(results); ++i) {
    if (i >= s.attr<int>("carries") && !s.used[i]) continue;
    step.results.push_back(results[i]);
    slots.push_back(i);
  }
  return step;
}

void batch_loop(BatchStep& s) {
  Batcher& batcher = s.batcher;
  const bool is_while = s.node.op == &while_op();
  const bool is_uneven = s.is_batched(0);
  const ScanLayout layout{NodeContext(s.node)};
  if (is_uneven && (is_while || !takes_padding(s.node, s.inputs))) return;
  const Reach::Flags flags =
      is_uneven ? Reach::Flags(s.inputs.size(), true) : batcher.reach().of_step(s.node, batched_flags(s.inputs));
  if (is_while && flags[ScanLayout::first_carry]) return batch_uneven_while(s);
  const Output steps = is_uneven && batcher.active() != nullptr ? batcher.active()->choose(s.input(0), 0) : s.input(0);
  ScanBuilder loop(is_uneven ? maximum(reduce_max(steps), 0) : steps, s.attr<bool>("reverse"));
  RowList arguments = s.inputs;
  arguments[0] = {loop.index()};
  for (int i = ScanLayout::first_carry; i < layout.first_capture; ++i) {
    const Output value = batcher.batched_or_shared(arguments[i], flags[i]);
    const bool is_carry = i < layout.first_slice;
    arguments[i] = {is_carry ? loop.add_carry(value) : loop.add_slice(flags[i] ? with_axis_moved(value, 0, 1) : value),
                    flags[i]};
  }
  std::vector<int> slots;
  const Body step = used_step(s, slots);
  const auto active = is_uneven ? std::optional<ActiveRows>(loop.index() < steps) : std::nullopt;
  RowList results = active ? batcher.run_for(*active, step, arguments) : batcher.run(step, arguments);
  for (int i = 0; i < layout.carries; ++i) {
    const Rows& carry = arguments[ScanLayout::first_carry + i];
    const Output next =
        active ? next_carry(s, i, *active, results[i], carry) : batcher.batched_or_shared(results[i], carry.is_batched);
    loop.set_next(carry.value, next, s.used[i] || (is_while && i == 0));
  }
  std::vector<int> stacks(slots.size());
  for (int i = layout.carries; i < std::ssize(slots); ++i) {
    if (is_uneven) results[i] = {batcher.batched(results[i]), true};
    stacks[i] = loop.add_stack(results[i].value);
  }
  if (is_while) {
    s.results.back() = {loop.finish_while()};
  } else {
    loop.finish(true);
  }
  for (int i = 0; i < layout.carries; ++i)
    s.results[i] = {loop.last(arguments[ScanLayout::first_carry + i].value), flags[ScanLayout::first_carry + i]};
  for (int i = layout.carries; i < std::ssize(slots); ++i) {
    const Output stack = loop.stacked(stacks[i]);
    s.results[slots[i]] = {.value = results[i].is_batched ? with_axis_moved(stack, 1, 0) : stack,
                           .is_batched = results[i].is_batched,
                           .padded_steps = is_uneven ? s.node.inputs[0] : Value()};
  }
}

// The results of a branch, which mean nothing in the rows that do not take it.
Outputs branch_for_rows(BatchStep& s, bool taken, const RowList& captures) {
  const Body& body = branch_of(NodeContext(s.node), taken);
  const Output active = s.batcher.active_and(taken ? s.input(0) : logical_not(s.input(0)));
  const auto run = [&] {
    Outputs results;
    for (const Rows& rows : s.batcher.run_for(ActiveRows(active), body, captures))
      results.push_back(s.batcher.batched(rows));
    return results;
  };
  if (is_safe_when_idle(body)) return run();
  Outputs blanks;
  for (int i = 0; i < s.node.output_count(); ++i) {
    blanks.push_back(s.zeros(s.node.outputs[i].dtype, s.batcher.with_count(s.output_extents(i))));
  }
  IfBuilder builder(reduce_any(active));
  const Outputs results = builder.build(true, run);
  return builder.finish(results, builder.build(false, [&] { return blanks; }));
}

void batch_if(BatchStep& s) {
  const RowList captures(s.inputs.begin() + first_if_capture, s.inputs.end());
  if (s.is_batched(0)) {
    const Outputs then = branch_for_rows(s, true, captures);
    const Outputs otherwise = branch_for_rows(s, false, captures);
    const ActiveRows takes_then(s.input(0));
    for (int i = 0; i < s.node.output_count(); ++i) s.set(i, takes_then.choose(then[i], otherwise[i]));
    return;
  }
  const Reach::Flags flags = s.batcher.reach().of_outputs(s.node, batched_flags(s.inputs));
  IfBuilder builder(s.input(0));
  const auto build = [&](bool taken) {
    return builder.build(taken, [&] {
      Outputs results;
      for (const Rows& rows : s.batcher.run(branch_of(NodeContext(s.node), taken), captures)) {
        results.push_back(s.batcher.batched_or_shared(rows, flags[results.size()]));
      }
      return results;
    });
  };
  const Outputs then = build(true);
  const Outputs results = builder.finish(then, build(false));
  for (int i = 0; i < s.node.output_count(); ++i) s.results[i] = {results[i], flags[i]};
}

void batch_recompute(BatchStep& s) {
  const auto block = [&](const Outputs& /*inputs*/) {
    s.results = s.batcher.run(*s.attr<BodyPointer>("body"), s.inputs);
    Outputs results;
    for (const Rows& rows : s.results) results.push_back(rows.value);
    return results;
  };
  const Outputs results = recompute(block, s.all_as_given());
  for (int i = 0; i < s.node.output_count(); ++i) s.results[i] = {results[i], s.results[i].is_batched};
}

// The rule runs for each row, and a shared `x` gets the sum.
void batch_custom_gradient(BatchStep& s) {
  const BodyPointer body = s.attr<BodyPointer>("rule");
  const Output y = s.batched(s.node.input_count() - 1);
  const auto counts = s.attr<std::vector<std::int64_t>>("counts");
  const auto count = static_cast<int>(counts.size());
  const auto of_one_row = [&](Outputs row) {
    const Outputs xs(row.begin() + 2, row.begin() + 2 + count);
    row.erase(row.begin() + 2, row.begin() + 2 + count);
    const MaybeGradients gradients = FlatGradients{counts, InlinedBody(y.graph(), *body, row).results()}.gradients();
    Outputs dense;
    for (int i = 0; i < count; ++i) {
      if (const std::optional<Gradient>& gradient = gradients[i])
        dense.push_back(with_checked_shape(gradient->dense(), shape_of(xs[i])));
    }
    return dense;
  };
  const auto rule = [&](GradientContext& c) {
    RowList arguments = {{c.grad(0), true}, {c.output(0), true}};
    arguments.insert(arguments.end(), s.inputs.begin(), s.inputs.end() - 1);
    const RowList gradients = s.batcher.run(of_one_row, arguments);
    auto next = gradients.begin();
    for (int i = 0; i < count; ++i) {
      if (counts[i] == 0) continue;
      Output rows = s.batcher.batched(*next++);
      if (s.batcher.active() != nullptr) rows = s.batcher.active()->choose(rows, 0);
      c.set(i, s.is_batched(i) ? rows : reduce_sum(rows, {.axes = {0}}));
    }
  };
  const Outputs inputs = s.all_as_given();
  s.set(0, custom_gradient(y, Outputs(inputs.begin(), inputs.begin() + count), rule));
}

}  // namespace

void add_control_batching(BatchingRegistry& registry) {
  add_rule(registry, {"Scan", "While"}, batch_loop);
  add_rule(registry, {"If"}, batch_if);
  add_rule(registry, {"Recompute"}, batch_recompute);
  add_rule(registry, {"CustomGradient"}, batch_custom_gradient);
}

}  // namespace symgrad::detail
