// Elementwise ops whose operands must match by a rule other than NumPy's.
#include "../../autodiff/graph/node_data.hpp"
#include "../array/dims.hpp"
#include "../array/moved_axes.hpp"
#include "../op_table.hpp"
#include "check.hpp"
#include "elementwise.hpp"

namespace symgrad {
namespace detail {
namespace {

// Requires each input from `first` on to have the shape `shape`, or to be a scalar if that is allowed.
void infer_matching(InferContext& c, Extents shape, int first, bool allows_scalars) {
  for (int i = first; i < c.inputs(); ++i) {
    if (c.rank(i) > 0 || !allows_scalars) shape = c.same(shape, c.shape(i), "the shapes");
  }
  c.set(0, shape);
}

Outputs expand_add_n(const Node& node) {
  const Outputs terms = node.inputs();
  Output sum = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) sum = sum + scalar_or_shaped_like(terms[i], terms[0]);
  return {sum};
}

const OpDef& add_n_op() {
  static const OpDef op = {.name = "AddN",
                           .signature = "inputs: N*T -> sum: T; T: number",
                           .infer = [](InferContext& c) { infer_matching(c, c.shape(0), 1, false); },
                           .expand = expand_add_n};
  return op;
}

// The condition is a scalar, has the shape of the others, or chooses whole rows.
void infer_select(InferContext& c) {
  if (c.rank(0) == 1 && c.rank(1) > 1) {
    c.same(c.shape(0)[0], c.shape(1)[0], "the length of the condition and the number of rows");
  } else if (c.rank(0) > 0) {
    c.same(c.shape(0), c.shape(1), "the shapes of the condition and the values");
  }
  infer_matching(c, c.shape(1), 2, false);
}

Outputs expand_select(const Node& node) {
  const Outputs in = node.inputs();
  Output condition = with_checked_shape(in[0], dims_of(in[1], 0, in[0].shape().rank()));
  if (in[0].shape().rank() == 1) condition = with_trailing_axes(condition, in[1].shape().rank() - 1);
  return {where(condition, in[1], scalar_or_shaped_like(in[2], in[1]))};
}

const OpDef& select_op() {
  static const OpDef op = {.name = "Select",
                           .signature = "condition: bool, t: T, e: T -> output: T",
                           .infer = infer_select,
                           .expand = expand_select};
  return op;
}

Outputs expand_clip(const Node& node) {
  const Outputs in = node.inputs();
  return {clip_by_value(in[0], scalar_or_shaped_like(in[1], in[0]), scalar_or_shaped_like(in[2], in[0]))};
}

const OpDef& clip_op() {
  static const OpDef op = {.name = "ClipByValue",
                           .signature = "t: T, clip_value_min: T, clip_value_max: T -> output: T; T: number",
                           .infer = [](InferContext& c) { infer_matching(c, c.shape(0), 1, true); },
                           .expand = expand_clip};
  return op;
}

}  // namespace

void add_matching_ops(OpTable& ops) {
  for (const OpDef* op : {&add_n_op(), &select_op(), &clip_op()}) ops.add(*op);
}

}  // namespace detail

Output add_n(const Inputs& terms) { return apply_op(detail::add_n_op(), terms)[0]; }

}  // namespace symgrad
