#include "check.hpp"

#include <algorithm>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../op_table.hpp"

namespace symgrad::detail {
namespace {

// The attr is the user's text, so it is never the format itself.
void prepare_checked(PrepareContext& c) { prepare_check(c, "{4}", c.attr<std::string>("message")); }
bool lower_checked(LowerContext& c) { return lower_check(c, "{4}", c.attr<std::string>("message")); }

std::optional<Outputs> simplify_checked(const SimplifyContext& c) {
  const Outputs inputs = c.node.inputs();
  return is_uniformly(inputs[1], 1) ? std::optional(Outputs{inputs[0]}) : std::nullopt;
}

const OpDef& checked_op() {
  static const OpDef op = {.name = "Checked",
                           .signature = "input: T, holds: bool -> output: T",
                           .attrs = {required_attr<std::string>("message")},
                           .infer = same_as_input,
                           .prepare = prepare_checked,
                           .expand = [](const Node& node) { return Outputs{node.inputs()[0]}; },
                           .simplify = simplify_checked,
                           .engine = Engine{.lower = lower_checked}};
  return op;
}

bool certainly_has_shape(const Output& value, const Output& shape) {
  return std::ranges::equal(type_of(value).shape, type_of(shape).values);
}

std::optional<Outputs> simplify_checked_shape(const SimplifyContext& c) {
  const Outputs inputs = c.node.inputs();
  return certainly_has_shape(inputs[0], inputs[1]) ? std::optional(Outputs{inputs[0]}) : std::nullopt;
}

const OpDef& checked_shape_op() {
  static const OpDef op = {
      .name = "CheckedShape",
      .signature = "input: T, shape: Tidx -> output: T; Tidx: index",
      .attrs = {{"what", std::string("the shapes")}},
      .infer = [](InferContext& c) { c.set(0, c.same(c.extents(1), c.shape(0), c.attr<std::string>("what"))); },
      .expand = [](const Node& node) { return Outputs{reshape(node.inputs()[0], node.inputs()[1])}; },
      .strided_inputs = true,
      .simplify = simplify_checked_shape,
      .engine = Engine{.view = [](ViewContext& c) { c.output_strides = c.strides; }}};
  return op;
}

}  // namespace

void prepare_check(PrepareContext& c, const char* format, std::string_view text) {
  c.for_ranges(c.shape(1).elements(), 0.3, [=](const Task& task, std::int64_t first, std::int64_t last) {
    const bool* holds = task.input<bool>(1);
    const std::int64_t found = std::find(holds + first, holds + last, false) - holds;
    if (found < last) task.fail("{}", fmt::format(fmt::runtime(format), 0, found, 0, 0, text));
  });
  prepare_copy(c, {c.dtype(0), c.shape(0), c.strides(0), c.strides(0)}, 0, 0);
}

bool lower_check(LowerContext& c, const char* format, std::string_view text) {
  if (!c.to.is_small(c.input(1))) return false;
  for (std::int64_t i = 0; i < c.shape(1).elements(); ++i) {
    const Ref is_false = c.to.code.advance(c.index(1, i), -1);
    c.to.kernel.add_check(c.to, is_false, 1, {.node = &c.node_data(), .message = format, .numbers = {i}, .text = text});
  }
  c.set_copy(c.input(0));
  return true;
}

Output checked(const Output& value, const Output& holds, std::string message) {
  return apply_op(checked_op(), {value, holds}, {{"message", std::move(message)}})[0];
}

Output with_checked_shape(const Output& value, const ShapeInput& shape, std::string what) {
  const Output extents = shape.output_in(value.graph());
  if (certainly_has_shape(value, extents)) return value;
  if (what.empty()) return apply_op(checked_shape_op(), {value, extents})[0];
  return apply_op(checked_shape_op(), {value, extents}, {{"what", std::move(what)}})[0];
}

Output scalar_or_shaped_like(const Output& value, const Output& like) {
  const bool is_settled = value.shape().rank() == 0 || type_of(value).shape == type_of(like).shape;
  return is_settled ? value : with_checked_shape(value, shape_of(like));
}

void add_check_ops(OpTable& ops) {
  ops.add(checked_op());
  ops.add(checked_shape_op());
}

}  // namespace symgrad::detail
