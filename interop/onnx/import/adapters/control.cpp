// If, Loop and Scan.
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/control/if_builder.hpp"
#include "../../../../ops/control/scan_builder.hpp"
#include "../../../../ops/control/while_loop.hpp"
#include "../../../../ops/elementwise/check.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

Output set_all(OnnxNode& n, const OnnxValues& values) {
  if (std::ssize(values) != n.output_count())
    fail("it gives {} values for {} outputs", values.size(), n.output_count());
  for (int i = 0; i < n.output_count(); ++i) n.set(i, values[i]);
  return {};
}

Outputs tensors_in(std::span<const OnnxValue> values) {
  Outputs tensors;
  for (const OnnxValue& value : values) {
    if (value.sequence) fail("a sequence cannot leave a graph that only the run can decide about");
    tensors.push_back(value.tensor);
  }
  return tensors;
}

OnnxValues as_values(const Outputs& tensors) {
  OnnxValues values;
  for (const Output& tensor : tensors) values.push_back({tensor});
  return values;
}

Output as_flag(const OnnxValue& value) { return reshape(tensors_in({&value, 1})[0], Shape()); }

// With a constant condition only the taken branch is built, since the other's shapes may be invalid. Unlike those of
// `cond`, the two branches may differ in extents.
Output import_if(OnnxNode& n) {
  const auto branch = [&](bool which) { return n.build_graph(which ? "then_branch" : "else_branch", {}); };
  if (const std::optional<bool> known = n.known().truth(n[0])) return set_all(n, branch(*known));
  IfBuilder builder(n.scalar(0));
  const Outputs then = builder.build(true, [&] { return tensors_in(branch(true)); });
  const Outputs otherwise = builder.build(false, [&] { return tensors_in(branch(false)); });
  return set_all(n, as_values(builder.finish(then, otherwise)));
}

/// ONNX's Loop, which may have a count of steps, a condition, or both.
class Loop {
 public:
  explicit Loop(const OnnxNode& n)
      : n_(n),
        limit_(n.has_input(0) ? std::optional(n.scalar(0)) : std::nullopt),
        starts_(n.has_input(1) ? n.scalar(1) : n.graph().constant(true)) {
    for (int i = 2; i < n.input_count(); ++i) initial_.push_back(n.value(i));
    if (!limit_ && !n.has_input(1)) fail("it has neither a count of steps nor a condition, so it would never end");
  }

  /// Builds a `scan` or a `while_loop`, whose carries must keep their shapes.
  OnnxValues rolled() {
    if (limit_) {
      const OnnxValues results = as_scan(maximum(*limit_, 0), n_.known().truth(starts_) == true);
      if (!may_stop_early_) return results;
    }
    GraphData& graph = Handles::graph(n_.graph());
    const std::int64_t random_streams = graph.random_streams;
    const Outputs last = as_while_loop();
    if (!has_stacks_) return as_values({last.begin() + 2, last.end()});
    // Stacks cannot grow, so the loop runs again as a scan, now with a known trip count and the same random values.
    graph.random_streams = random_streams;
    return as_scan(last[0], true);
  }

  /// After `rolled`: true if the shapes might change between steps, and the trip count is known and small.
  bool is_safer_unrolled() const {
    constexpr std::int64_t few_steps = 256;
    const std::optional<Tensor> limit = limit_ && may_change_shapes_ ? n_.known().peek(*limit_) : std::nullopt;
    return limit && limit->item<std::int64_t>() <= few_steps;
  }

  /// Unrolls the loop, so that carries may change their shapes. Empty unless the trip count is known at import.
  std::optional<OnnxValues> unrolled() const {
    const std::optional<Tensor> limit = limit_ ? n_.known().take(*limit_) : Tensor::scalar(INT64_MAX);
    if (!limit) return {};
    OnnxValues carries = initial_;
    std::vector<Outputs> stacks;
    std::optional<bool> continues = n_.known().truth(starts_);
    for (std::int64_t index = 0; index < limit->item<std::int64_t>() && continues != false; ++index) {
      if (!continues) return {};
      const OnnxValues results = build_body(n_.graph().constant(index), carries);
      if (n_.has_input(1)) continues = n_.known().truth(as_flag(results[0]));
      std::copy_n(results.begin() + 1, carries.size(), carries.begin());
      const Outputs rows = tensors_in(std::span(results).subspan(1 + carries.size()));
      stacks.resize(rows.size());
      for (std::size_t i = 0; i < rows.size(); ++i) stacks[i].push_back(rows[i]);
    }
    for (const Outputs& rows : stacks) carries.push_back({stack(rows)});
    if (std::ssize(carries) < n_.output_count()) add_empty_stacks(carries);
    return carries;
  }

 private:
  OnnxValues build_body(const Output& index, const OnnxValues& carries) const {
    OnnxValues arguments = {{index}, {n_.graph().constant(true)}};
    arguments.insert(arguments.end(), carries.begin(), carries.end());
    OnnxValues results = n_.build_graph("body", arguments);
    if (results.size() <= carries.size())
      fail("its body gives {} values for {} carries", results.size(), carries.size());
    return results;
  }

  // For a loop of no steps. The body is built only for the types of its rows.
  void add_empty_stacks(OnnxValues& carries) const {
    const OnnxValues results = build_body(n_.graph().constant<std::int64_t>(0), initial_);
    for (const Output& row : tensors_in(std::span(results).subspan(1 + initial_.size()))) {
      std::vector<Input> extents = dims_of(row);
      extents.insert(extents.begin(), 0);
      carries.push_back({fill(extents, cast(n_.graph().constant(false), row.dtype()))});
    }
  }

  Outputs first_tensors() const {
    Outputs tensors;
    for (const OnnxValue& value : initial_) {
      if (!value.sequence) tensors.push_back(value.tensor);
    }
    return tensors;
  }

  /// Builds one step. Only tensors are carried; what the step appends to each sequence becomes a stacked output, ahead
  /// of the body's own scan outputs.
  ScanResult step(const Output& index, std::span<const Output> tensors) {
    OnnxValues carries;
    auto next = tensors.begin();
    for (const OnnxValue& value : initial_) {
      carries.push_back(value.sequence ? OnnxValue{.sequence = Sequence{.carry = &value}} : OnnxValue{*next++});
    }
    const OnnxValues results = build_body(index, carries);
    continues_ = n_.has_input(1) ? as_flag(results[0]) : n_.graph().constant(true);
    may_stop_early_ = n_.known().truth(continues_) != true;
    ScanResult result;
    for (std::size_t i = 0; i < carries.size(); ++i) {
      const std::optional<Sequence>& sequence = results[1 + i].sequence;
      if (sequence.has_value() != carries[i].sequence.has_value()) fail("carry {} changes its kind", i);
      if (!sequence) result.carry.push_back(results[1 + i].tensor);
      if (!sequence && !(type_of(carries[i].tensor).shape == type_of(result.carry.back()).shape))
        may_change_shapes_ = true;
      if (sequence) result.ys.push_back(appended(*sequence, initial_[i]));
    }
    for (const Output& row : tensors_in(std::span(results).subspan(1 + carries.size()))) result.ys.push_back(row);
    has_stacks_ = !result.ys.empty();
    return result;
  }

  static Output appended(const Sequence& sequence, const OnnxValue& first) {
    if (sequence.carry != &first || sequence.parts.empty())
      fail("each step must append to a sequence that the loop carries");
    Outputs stacks;
    for (const auto& [value, is_stack] : sequence.parts) stacks.push_back(is_stack ? value : expand_dims(value, 0));
    return stacks.size() == 1 ? stacks[0] : concat(stacks, 0);
  }

  ScanResult scanned(const Output& steps) {
    const Outputs first = first_tensors();
    ScanBuilder builder(steps, false);
    for (const Output& value : first) builder.add_carry(value);
    ScanResult result = step(builder.index(), builder.carries());
    // Shape inference cannot prove that `x[i:i + 1]` has the same extents in every step. So use those of the first
    // step, and check them at run time.
    if (!std::ranges::all_of(result.ys, [&](const Output& row) { return builder.can_stack(row); })) {
      may_change_shapes_ = true;
      const Outputs first_rows = Loop(*this).step(n_.graph().constant<std::int64_t>(0), first).ys;
      for (std::size_t i = 0; i < first_rows.size(); ++i) {
        result.ys[i] = with_checked_shape(result.ys[i], dims_of(first_rows[i]), "the shapes of two steps' results");
      }
    }
    return finish_scan(builder, std::move(result));
  }

  OnnxValues as_scan(const Output& steps, bool does_start) {
    const ScanResult result = scanned(does_start ? steps : where(starts_, steps, 0));
    OnnxValues values = initial_;
    auto carry = result.carry.begin();
    auto rows = result.ys.begin();
    for (OnnxValue& value : values) {
      if (!value.sequence) value.tensor = *carry++;
      if (value.sequence) value.sequence->parts.push_back({with_axes_joined(*rows++, 0), true});
    }
    for (; rows != result.ys.end(); ++rows) values.push_back({*rows});
    return values;
  }

  /// Builds a `while_loop`. Returns the number of steps taken, the last condition, and the carried tensors.
  Outputs as_while_loop() {
    Outputs first = first_tensors();
    first.insert(first.begin(), {n_.graph().constant<std::int64_t>(0), starts_});
    const auto condition = [&](const Outputs& state) {
      return limit_ ? logical_and(state[1], state[0] < *limit_) : state[1];
    };
    const auto body = [&](const Outputs& state) {
      Outputs next = step(state[0], std::span(state).subspan(2)).carry;
      next.insert(next.begin(), {state[0] + 1, continues_});
      return next;
    };
    return while_loop(condition, body, first);
  }

  const OnnxNode& n_;
  std::optional<Output> limit_;
  Output starts_;
  OnnxValues initial_;
  // Set by `step` and `scanned`.
  Output continues_;
  bool may_stop_early_ = false;
  bool has_stacks_ = false;
  bool may_change_shapes_ = false;
};

// Like `Loop::unrolled`, but also empty if unrolling exceeds the node budget.
std::optional<OnnxValues> try_to_unroll(const Loop& loop) {
  try {
    return loop.unrolled();
  } catch (const ResourceExhausted&) {
    return {};
  }
}

Output import_loop(OnnxNode& n) {
  Loop loop(n);
  OnnxValues rolled;
  try {
    rolled = loop.rolled();
  } catch (const InvalidArgument&) {
    if (const std::optional<OnnxValues> results = try_to_unroll(loop)) return set_all(n, *results);
    throw;
  }
  return set_all(n, loop.is_safer_unrolled() ? try_to_unroll(loop).value_or(rolled) : rolled);
}

Output import_scan(OnnxNode& n) {
  const Outputs inputs = n.inputs();
  const std::int64_t scanned = n.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) fail("num_scan_inputs cannot be {}", scanned);
  const auto entry = [&](std::string_view name, std::size_t i) {
    const Integers list = n.integers(name);
    if (!list.empty() && i >= list.size()) fail("{} has too few entries", name);
    return list.empty() ? 0 : list[i];
  };
  const Outputs initial(inputs.begin(), inputs.end() - scanned);
  Outputs xs(inputs.end() - scanned, inputs.end());
  for (std::size_t i = 0; i < xs.size(); ++i) {
    xs[i] = with_axis_moved(xs[i], checked_axis(entry("scan_input_axes", i), rank_of(xs[i])), 0);
    if (entry("scan_input_directions", i) != 0) xs[i] = reverse(xs[i], {0});
  }
  const auto body = [&](Outputs arguments, const Outputs& slices) {
    arguments.insert(arguments.end(), slices.begin(), slices.end());
    const Outputs results = tensors_in(n.build_graph("body", as_values(arguments)));
    if (results.size() < initial.size())
      fail("its body gives {} values for {} carries", results.size(), initial.size());
    const auto first_row = results.begin() + std::ssize(initial);
    return ScanResult{{results.begin(), first_row}, {first_row, results.end()}};
  };
  ScanResult result = scan(body, initial, xs);
  for (std::size_t i = 0; i < result.ys.size(); ++i) {
    const Output rows = entry("scan_output_directions", i) != 0 ? reverse(result.ys[i], {0}) : result.ys[i];
    result.carry.push_back(with_axis_moved(rows, 0, checked_axis(entry("scan_output_axes", i), rank_of(rows))));
  }
  return set_all(n, as_values(result.carry));
}

constexpr Adapter control_table[] = {
    {"If", import_if, 1, "then_branch else_branch"},
    {"Loop", import_loop, Adapter::any_count, "body"},
    {"Scan", import_scan, Adapter::any_count,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions", 9},
};

}  // namespace

Adapters control_adapters() { return control_table; }

}  // namespace symgrad::detail::onnx_import
