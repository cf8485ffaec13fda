#include "../../../autodiff/graph/node_data.hpp"
#include "../../elementwise/check.hpp"
#include "../../op_table.hpp"
#include "../dims.hpp"
#include "imported.hpp"

namespace symgrad::detail {
namespace {

void infer_placeholder_with_default(InferContext& c) {
  const Extents declared = to_extents(c.attr<Shape>("shape"));
  c.same(declared, c.shape(0), "the declared shape and that of the default");
  c.set(0, declared);
}

// A feed takes the node's place before the compiler gets here, so this run uses the default.
Outputs expand_placeholder_with_default(const Node& node) {
  const Output value = node.inputs()[0];
  const Shape declared = node.attr<Shape>("shape");
  std::vector<Input> extents = dims_of(value);
  for (int axis = 0; axis < declared.rank(); ++axis) {
    if (declared[axis] != any) extents[axis] = Input(declared[axis], Location());
  }
  return {value.shape().is_known() ? value : with_checked_shape(value, extents)};
}

}  // namespace

const OpDef& placeholder_with_default_op() {
  static const OpDef op = {.name = "PlaceholderWithDefault",
                           .signature = "input: dtype -> output: dtype",
                           .attrs = {required_attr<Shape>("shape")},
                           .infer = infer_placeholder_with_default,
                           .expand = expand_placeholder_with_default};
  return op;
}

void add_placeholder_with_default_ops(OpTable& ops) { ops.add(placeholder_with_default_op()); }

}  // namespace symgrad::detail
