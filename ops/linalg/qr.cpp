#include "qr.hpp"

#include "../../autodiff/cpu/costs.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../op_table.hpp"
#include "factorize/kernels.hpp"
#include "factorize/lowerings.hpp"
#include "matrix_ops.hpp"

namespace symgrad::detail {
namespace {

void infer_qr(InferContext& c) {
  c.require_rank_at_least(0, 2);
  const Extent rows = c.shape(0).end()[-2];
  const Extent columns = c.shape(0).back();
  const Extent inner = c.attr<bool>("full_matrices") ? rows : min(rows, columns);
  c.set(0, with_last_axes(c.shape(0), {rows, inner}));
  c.set(1, with_last_axes(c.shape(0), {inner, columns}));
}

OpDef qr_op_named(const char* name) {
  return {.name = name,
          .signature = "input: T -> q: T, r: T; T: float",
          .attrs = {{"full_matrices", false}},
          .infer = infer_qr,
          .prepare = prepare_qr,
          .strided_inputs = true,
          .engine = factorisation_engine(lower_qr)};
}

// Forming Q is half the work, so skip it if nothing reads it. The scalar code of a small matrix drops it as dead code.
std::optional<Outputs> without_unused_q(const SimplifyContext& c) {
  static const OpDef triangle_only = [] {
    OpDef op = qr_op_named("QrTriangle");
    op.infer = [](InferContext& context) {
      infer_qr(context);
      context.set(0, with_last_axes(context.shape(0), {0, 0}));
    };
    op.engine = Engine{.never_fails = true};
    return op;
  }();
  const Extents& shape = type_of(c.node.inputs()[0]).shape;
  if (c.used[0] || known_less(shape.end()[-2] * shape.back(), costs::most_lane_elements + 1)) return {};
  return Outputs{Output(), apply_op(triangle_only, c.node.inputs(), Handles::node(c.node).attrs)[1]};
}

const OpDef& qr_op() {
  static const OpDef op = [] {
    OpDef whole = qr_op_named("Qr");
    whole.simplify = without_unused_q;
    return whole;
  }();
  return op;
}

}  // namespace

Qr qr_factors(const Input& a) {
  const Outputs factors = apply_op(qr_op(), {a});
  return {factors[0], factors[1]};
}

void add_qr_ops(OpTable& ops) { ops.add(qr_op()); }

}  // namespace symgrad::detail
