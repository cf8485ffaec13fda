// Loops and branches get batched bodies. If the predicate differs by row, a body runs while any row needs it, and the
// other rows ignore its results.
#include "../../../autodiff/graph/forms.hpp"
#include "../../../ops/array/dims.hpp"
#include "../../../ops/array/fill.hpp"
#include "../../../ops/array/gather.hpp"
#include "../../../ops/control/if_builder.hpp"
#include "../../../ops/control/scan_builder.hpp"
#include "../../../ops/elementwise/check.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../../ops/reduce/reduce.hpp"
#include "../../backpropagate.hpp"
#include "../../custom_gradient.hpp"
#include "../../recompute.hpp"
#include "rules.hpp"

namespace symgrad::detail {
namespace {

// True if no values can make the body fail or hang, and a NaN in a row without a gradient stays out of all others.
bool takes_any_values(const Body& body) {
  const NeededNodes needed = needed_nodes(body);
  return std::ranges::all_of(body.graph->nodes, [&](const NodeData& node) {
    const Engine& engine = *node.op->engine;
    if (!needed.contains(node) || node.inputs.empty() || node.op->shape_only_inputs != 0) return true;
    if (engine.map) return is_map(node) && !may_fail(node);
    return (engine.view || engine.pieces || engine.reducer == Reducer::sum) && !node.dependence.is_dynamic;
  });
}

// Unless that is safe, the rows that are not `active`, of which at least one is, become copies of one that is.
RowList run_for_active(Batcher& batcher, const Body& body, RowList arguments, const Output& active) {
  if (!takes_any_values(body)) {
    const Output numbers = range(0, batcher.count());
    const Output sources = where(active, numbers, reduce_max(where(active, numbers, 0)));
    for (Rows& rows : arguments) {
      if (rows.is_batched) rows = {gather(rows.value, sources), true};
    }
  }
  return batcher.run(body, arguments);
}

Output by_row(const Output& holds, const Output& if_true, const Output& if_false) {
  return where(with_row_rank(holds, if_true.shape().rank() - 1), if_true, if_false);
}

void batch_uneven_while(BatchStep& s) {
  Batcher& batcher = s.batcher;
  const int carries = s.attr<int>("carries");
  ScanBuilder loop(s.input(0), false);
  const Output goes_on = loop.add_carry(reduce_any(s.batched(ScanLayout::first_carry)));
  const Output steps = loop.add_carry(s.zeros(DType::int64, batcher.with_count({})));
  RowList arguments = s.inputs;
  arguments[0] = {loop.index()};
  const std::span<Rows> state = std::span(arguments).subspan(ScanLayout::first_carry, carries);
  for (Rows& carry : state) carry = {loop.add_carry(batcher.batched(carry)), true};
  const Output active = state[0].value;
  const RowList results = run_for_active(batcher, *s.attr<BodyPointer>("body"), arguments, active);
  for (int i = 0; i < carries; ++i) {
    const Output next = by_row(active, batcher.batched(results[i]), state[i].value);
    loop.set_next(state[i].value, next, s.used[i]);
    if (i == 0) loop.set_next(goes_on, reduce_any(next));
  }
  loop.set_next(steps, steps + cast<std::int64_t>(active), s.used[carries]);
  loop.finish_while();
  for (int i = 0; i < carries; ++i) s.set(i, loop.last(state[i].value));
  s.set(carries, loop.last(steps));
}

void batch_loop(BatchStep& s) {
  if (s.is_batched(0)) return;
  Batcher& batcher = s.batcher;
  const bool is_while = s.node.op == &while_op();
  const Reach::Flags flags = batcher.reach().of_step(s.node, batched_flags(s.inputs));
  if (is_while && flags[ScanLayout::first_carry]) return batch_uneven_while(s);
  const ScanLayout layout{NodeContext(s.node)};
  ScanBuilder loop(s.input(0), s.attr<bool>("reverse"));
  RowList arguments = s.inputs;
  arguments[0] = {loop.index()};
  for (int i = ScanLayout::first_carry; i < layout.first_capture; ++i) {
    const Output value = batcher.as_foretold(arguments[i], flags[i]);
    arguments[i] = {i < layout.first_slice ? loop.add_carry(value)
                                           : loop.add_slice(flags[i] ? with_axis_moved(value, 0, 1) : value),
                    flags[i]};
  }
  Body step = *s.attr<BodyPointer>("body");
  std::vector<int> slots;
  for (int i = 0; i < std::ssize(step.results); ++i) {
    if (i < layout.carries || s.used[i]) step.results[slots.size()] = step.results[i];
    if (i < layout.carries || s.used[i]) slots.push_back(i);
  }
  step.results.resize(slots.size());
  const RowList results = batcher.run(step, arguments);
  std::vector<int> stacks(slots.size());
  for (int i = 0; i < std::ssize(slots); ++i) {
    if (i >= layout.carries) {
      stacks[i] = loop.add_stack(results[i].value);
      continue;
    }
    const Rows& carry = arguments[ScanLayout::first_carry + i];
    loop.set_next(carry.value, batcher.as_foretold(results[i], carry.is_batched), s.used[i] || (is_while && i == 0));
  }
  if (is_while) {
    s.results.back() = {loop.finish_while()};
  } else {
    loop.finish(true);
  }
  for (int i = 0; i < std::ssize(slots); ++i) {
    if (i < layout.carries) {
      s.results[i] = {loop.last(arguments[ScanLayout::first_carry + i].value), flags[ScanLayout::first_carry + i]};
    } else if (results[i].is_batched) {
      s.set(slots[i], with_axis_moved(loop.stacked(stacks[i]), 1, 0));
    } else {
      s.results[slots[i]] = {loop.stacked(stacks[i])};
    }
  }
}

// The results of a branch, which mean nothing in the rows that do not take it.
Outputs branch_for_rows(BatchStep& s, bool taken, const RowList& captures) {
  const Body& body = branch_of(NodeContext(s.node), taken);
  const Output active = taken ? s.input(0) : logical_not(s.input(0));
  const auto run = [&] {
    Outputs results;
    for (const Rows& rows : run_for_active(s.batcher, body, captures, active))
      results.push_back(s.batcher.batched(rows));
    return results;
  };
  if (takes_any_values(body)) return run();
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
    for (int i = 0; i < s.node.output_count(); ++i) s.set(i, by_row(s.input(0), then[i], otherwise[i]));
    return;
  }
  const Reach::Flags flags = s.batcher.reach().of_outputs(s.node, batched_flags(s.inputs));
  IfBuilder builder(s.input(0));
  const auto build = [&](bool taken) {
    return builder.build(taken, [&] {
      Outputs results;
      for (const Rows& rows : s.batcher.run(branch_of(NodeContext(s.node), taken), captures)) {
        results.push_back(s.batcher.as_foretold(rows, flags[results.size()]));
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
  if (body == nullptr) return s.set(0, stop_gradient(y));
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
      const Output rows = s.batcher.batched(*next++);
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
