#include "short_floats.hpp"

#include "../../autodiff/graph/core_ops.hpp"
#include "elementwise.hpp"

namespace symgrad::detail {

Output widened(const Output& x) { return is_short_float(x.dtype()) ? cast(x, DType::float32) : x; }

Output widened_like(const Input& x, const Output& model) {
  if (!is_short_float(model.dtype())) return x.output_like(model);
  return widened(x.output_in(model.graph(), x.has_dtype() ? x.dtype() : DType::float32));
}

Output unrounded(const Output& gradient) {
  const NodeData& node = *Handles::value(gradient).node;
  const bool is_rounded = is_short_float(gradient.dtype()) && node.op == &cast_op() && node.is_in_gradient &&
                          node.inputs[0].type().dtype == DType::float32 && !node.inputs[0].node->is_sealed;
  return is_rounded ? gradient.node().inputs()[0] : widened(gradient);
}

}  // namespace symgrad::detail
