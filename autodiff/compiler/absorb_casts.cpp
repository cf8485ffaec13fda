#include "absorb_casts.hpp"

#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"
#include "../graph/short_floats.hpp"
#include "rewriter.hpp"

namespace symgrad::detail {
namespace {

// Each node is kept, and some get a 16-bit form too. The next pass drops whichever has no reader.
class CastAbsorber {
 public:
  explicit CastAbsorber(const Program& program) : rewriter_(program), narrow_(rewriter_.numbers().count()) {}

  Program run() {
    for (NodeData* node : rewriter_.nodes()) {
      rewriter_.keep(*node);
      rewriter_.target().origin = node->origin;
      if (is_widening(*node)) {
        if (is_large_widening({node})) narrow({node}) = rewriter_[node->inputs[0]];
      } else if (node->op->engine->widens_inputs != 0) {
        read_narrow(*node);
      } else if (only_moves_first_input(*node) && narrow(node->inputs[0]).node != nullptr) {
        move_narrow(*node);
      }
    }
    return rewriter_.finish();
  }

 private:
  Value& narrow(Value value) { return narrow_[rewriter_.numbers()(value)]; }

  void move_narrow(NodeData& node) {
    std::vector<Value> inputs = rewriter_.inputs_of(node);
    inputs[0] = narrow(node.inputs[0]);
    const std::vector<Value> outputs = clone_node(rewriter_.target(), node, std::move(inputs));
    // Other views are at least as large as their input, and cost nothing after the cast.
    const bool is_cast_later = !node.op->engine->view || node.op->engine->is_part;
    for (int slot = 0; slot < node.output_count(); ++slot) {
      const DType dtype = node.outputs[slot].dtype;
      if (is_float(dtype)) narrow({&node, slot}) = outputs[slot];
      if (is_cast_later) rewriter_.replace({&node, slot}, add_cast(rewriter_.target(), outputs[slot], dtype));
    }
  }

  void read_narrow(NodeData& node) {
    NodeSpec spec = {.op = node.op, .inputs = rewriter_.inputs_of(node), .attrs = node.attrs};
    bool reads_any = false;
    for (int i = 0; i < node.input_count(); ++i) {
      if (!can_widen_input(node, i) || narrow(node.inputs[i]).node == nullptr) continue;
      spec.inputs[i] = narrow(node.inputs[i]);
      reads_any = true;
    }
    if (!reads_any) return;
    if (!widens_inputs(node)) spec.attrs.push_back({widens_attr, true});
    rewriter_.replace(node, add_node(rewriter_.target(), std::move(spec)));
  }

  Rewriter rewriter_;
  std::vector<Value> narrow_;  // For each float32 value, its 16-bit form in the new program, or null.
};

}  // namespace

Program absorb_casts(const Program& program) { return CastAbsorber(program).run(); }

}  // namespace symgrad::detail
