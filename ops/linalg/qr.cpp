#include "qr.hpp"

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
  c.set(0, with_matrices(c.shape(0), rows, inner));
  c.set(1, with_matrices(c.shape(0), inner, columns));
}

const OpDef& qr_op() {
  static const OpDef op = {.name = "Qr",
                           .signature = "input: T -> q: T, r: T; T: float",
                           .attrs = {{"full_matrices", false}},
                           .infer = infer_qr,
                           .prepare = prepare_qr,
                           .strided_inputs = true,
                           .engine = factorisation_engine(lower_qr)};
  return op;
}

}  // namespace

Qr qr_factors(const Input& a) {
  const Outputs factors = apply_op(qr_op(), {a});
  return {factors[0], factors[1]};
}

void add_qr_ops(OpTable& ops) { ops.add(qr_op()); }

}  // namespace symgrad::detail
