#include "scan.hpp"

#include <algorithm>

#include "../array/operands.hpp"
#include "../array/shape.hpp"
#include "../op_table.hpp"
#include "across_steps.hpp"
#include "loop_kernel.hpp"
#include "scan_builder.hpp"

namespace symgrad {
namespace detail {
namespace {

void infer_scan(InferContext& c) {
  const ScanLayout layout(c);
  Extent steps = c.scalar(0);
  for (int i = layout.first_slice; i < layout.first_capture; ++i) {
    steps = c.same(steps, c.shape(i)[0], "the numbers of steps in xs");
  }
  if (known_less(steps, 0)) c.fail("the number of steps is {}, but must not be negative", steps.value());
  const ScratchList<ValueType> results = infer_step(c);
  for (int i = layout.carries; i < c.outputs(); ++i) {
    results[i].shape.insert(0, steps);
    c.set(i, results[i].shape);
  }
}

// Building the loop again puts its body through the passes, with the extents of this plan. That drops the outputs that
// nothing reads, and moves out whatever turns out to be the same in every step.
std::optional<Outputs> simplify_scan(const SimplifyContext& c) {
  if (c.node.attr<bool>("is_simplified") && std::ranges::all_of(c.used, std::identity())) {
    return move_maps_across_steps(c.node);
  }
  const ScanLayout layout{NodeContext(Handles::node(c.node))};
  ScanBuilder builder(c.node.inputs()[0], c.node.attr<bool>("reverse"));
  const auto [arguments, results] = builder.copy_step(c.node, c.node.inputs(), c.used);
  std::vector<int> stacks(results.size());
  for (int i = layout.carries; i < std::ssize(results); ++i) {
    if (c.used[i]) stacks[i] = builder.add_stack(results[i]);
  }
  builder.finish(false);
  Outputs outputs(results.size());
  for (int i = 0; i < std::ssize(results); ++i) {
    if (c.used[i])
      outputs[i] =
          i < layout.carries ? builder.last(arguments[ScanLayout::first_carry + i]) : builder.stacked(stacks[i]);
  }
  return outputs;
}

}  // namespace

void ScanLayout::narrow_to_step(int input, ValueType& type) const {
  if (input < first_capture) type.values.clear();
  if (is_slice(input)) type.shape.erase(0);
}

ScratchList<ValueType> infer_step(InferContext& c) {
  const ScanLayout layout(c);
  const ScratchList<ValueType> arguments(c.inputs());
  for (int i = 0; i < c.inputs(); ++i) layout.narrow_to_step(i, arguments[i] = c.type(i));
  ScratchList<ValueType> results = infer_body(*c.attr<BodyPointer>("body"), arguments);
  for (int i = 0; i < layout.carries; ++i) {
    const int input = ScanLayout::first_carry + i;
    if (results[i].dtype != c.dtype(input)) {
      c.fail("a carry changes from {} to {}", to_string(c.dtype(input)), to_string(results[i].dtype));
    }
    c.same(c.shape(input), results[i].shape, "the shapes of a carry before and after a step");
    c.set(i, c.shape(input));
  }
  return results;
}

const OpDef& scan_op() {
  static const OpDef op = {
      .name = "Scan",
      .signature = "steps: int64, inputs: list(Tin) -> outputs: list(Tout)",
      .attrs = {required_attr<BodyPointer>("body"),
                required_attr<std::vector<DType>>("Tout"),
                required_attr<std::int64_t>("carries"),
                required_attr<std::int64_t>("slices"),
                {"reverse", false},
                {"residuals", std::int64_t{0}},  // How many of the last outputs only gradients read.
                {"is_simplified", false}},
      .infer = infer_scan,
      .prepare = prepare_loop,
      .expand = expand_scan,
      .simplify = simplify_scan,
      .engine = Engine{.lower = lower_loop}};
  return op;
}

void add_scan_ops(OpTable& ops) { ops.add(scan_op()); }

}  // namespace detail

ScanResult detail::finish_scan(ScanBuilder& builder, ScanResult result) {
  const Outputs carries = builder.carries();
  if (result.carry.size() != carries.size()) {
    detail::fail("scan has {} carries, but its body returns {}", carries.size(), result.carry.size());
  }
  for (std::size_t i = 0; i < carries.size(); ++i) builder.set_next(carries[i], result.carry[i]);
  std::vector<int> stacks;
  for (const Output& y : result.ys) stacks.push_back(builder.add_stack(y));
  builder.finish(true);
  std::ranges::transform(carries, result.carry.begin(), [&](const Output& carry) { return builder.last(carry); });
  std::ranges::transform(stacks, result.ys.begin(), [&](int stack) { return builder.stacked(stack); });
  return result;
}

ScanResult scan(const std::function<ScanResult(const Outputs& carry, const Outputs& x)>& body, const Inputs& initial,
                const Inputs& xs) {
  return detail::scan_in_direction(body, initial, xs, false);
}

ScanResult detail::scan_in_direction(const std::function<ScanResult(const Outputs& carry, const Outputs& x)>& body,
                                     const Inputs& initial, const Inputs& xs, bool reverse) {
  Inputs all = initial;
  for (const Input& x : xs) all.push_back(x);
  const Outputs inputs = detail::loop_inputs(all);
  const Location location = detail::current_location();
  if (xs.size() == 0) detail::fail("scan needs at least one of xs, whose first extent is the number of steps");
  const Output& first = inputs[initial.size()];
  if (first.shape().rank() == 0) detail::fail("scan cannot run over the scalar {}", to_string(first));
  detail::ScanBuilder builder(dim(first, 0), reverse);
  Outputs carries;
  Outputs slices;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (i < initial.size()) carries.push_back(builder.add_carry(inputs[i]));
    if (i >= initial.size()) slices.push_back(builder.add_slice(inputs[i]));
  }
  ScanResult result = body(carries, slices);
  detail::set_current_location(location);
  return finish_scan(builder, std::move(result));
}

ScanResult detail::scan_over_steps(const std::function<ScanResult(const Outputs& carry, const Output& step)>& body,
                                   const Inputs& initial, const Input& steps) {
  Inputs all = initial;
  all.push_back(detail::as_counts("the steps of scan_steps", steps, 0));
  const Outputs inputs = detail::loop_inputs(all);
  const Location location = detail::current_location();
  detail::ScanBuilder builder(inputs.back(), false);
  for (int i = 0; i < initial.size(); ++i) builder.add_carry(inputs[i]);
  ScanResult result = body(builder.carries(), builder.index());
  detail::set_current_location(location);
  return finish_scan(builder, std::move(result));
}

}  // namespace symgrad
