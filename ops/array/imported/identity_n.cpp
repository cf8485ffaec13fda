#include "../../../autodiff/graph/engine.hpp"
#include "../../op_table.hpp"
#include "imported.hpp"

namespace symgrad::detail {

const OpDef& identity_n_op() {
  const auto infer = [](InferContext& c) {
    for (int i = 0; i < c.inputs(); ++i) {
      c.set(i, c.shape(i));
      if (c.has_known_values(i)) c.set_values(i, [&](int element) { return c.known_value(i, element); });
    }
  };
  static const OpDef op = {.name = "IdentityN",
                           .signature = "input: list(T) -> output: list(T)",
                           .infer = infer,
                           .expand = [](const Node& node) { return node.inputs(); },
                           .engine = Engine{.takes_short_floats = true}};
  return op;
}

void add_identity_n_ops(OpTable& ops) { ops.add(identity_n_op()); }

}  // namespace symgrad::detail
