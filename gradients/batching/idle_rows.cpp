#include "idle_rows.hpp"

#include <algorithm>

#include "../../autodiff/graph/forms.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/array/gradient_ops.hpp"
#include "../../ops/array/scatter.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "batch_step.hpp"

namespace symgrad::detail {
namespace {

// True for the input that a node only indexes. An index that is valid in one row is valid in all, so that input's idle
// rows need not be replaced, which would copy it whole.
bool only_indexes(const NodeData& node, int input) {
  const Engine& engine = *node.op->engine;
  return input == 0 &&
         (engine.view || engine.updates_first_input || node.op == &gather_op() || node.op == &gather_nd_op());
}

}  // namespace

ActiveRows::ActiveRows(Output holds)
    : holds_(std::move(holds)), source_(reduce_max(where(holds_, range(0, dim(holds_, 0)), 0), {.keep_dims = true})) {}

Output ActiveRows::choose(const Output& if_active, const Input& if_idle) const {
  return where(with_row_rank(holds_, if_active.shape().rank() - 1), if_active, if_idle);
}

Output ActiveRows::without_idle(const Output& value) const {
  return choose(value, stop_gradient(gather(value, source_)));
}

bool is_safe_when_idle(const NodeData& node) {
  const Engine& engine = *node.op->engine;
  if (node.inputs.empty() || node.op->shape_only_inputs != 0) return true;
  if (is_mostly_zeros(node)) return false;  // `replace_idle_rows` must zero its idle rows.
  if (engine.map) return is_map(node) && !may_fail(node);
  return (engine.view || engine.pieces || engine.reducer == Reducer::sum) && !node.dependence.is_dynamic;
}

bool is_safe_when_idle(const Body& body) {
  const NeededNodes needed = needed_nodes(body);
  return std::ranges::all_of(body.graph->nodes,
                             [&](const NodeData& node) { return !needed.contains(node) || is_safe_when_idle(node); });
}

void replace_idle_rows(BatchStep& step, const ActiveRows& active) {
  const NodeData& node = step.node;
  for (int i = 0; i < node.input_count(); ++i) {
    if (is_mostly_zeros(node) && is_float(step.input(i).dtype())) {
      step.inputs[i] = {active.choose(step.batched(i), 0), true};
    } else if (step.is_batched(i) && !only_indexes(node, i)) {
      step.inputs[i] = {active.without_idle(step.input(i)), true};
    }
  }
  if (node.op != &scatter_update_op()) return;
  // An idle row writes back what is there.
  const Rows old =
      step.batcher.run([](const Outputs& row) { return Outputs{gather_nd(row[0], row[1])}; }, step.inputs)[0];
  step.inputs[2] = {active.choose(step.batched(2), step.batcher.batched(old)), true};
}

std::optional<Value> result_when_idle(const BatchStep& step) {
  const NodeData& node = step.node;
  if (is_mostly_zeros(node)) return Value();
  if (is_reshape(node) || node.op == &scatter_update_op()) return step.inputs[0].when_idle;
  for (int zero = 0; zero < 2 && is_sum_of_equal_shapes(node); ++zero) {
    if (step.inputs[zero].when_idle == Value()) return step.inputs[1 - zero].when_idle;
  }
  return {};
}

bool is_mostly_zeros(const NodeData& node) {
  return node.op->engine->add_to && is_float(node.outputs[0].dtype) &&
         !has_at_most(node.outputs[0], costs::most_small_elements);
}

bool is_sum_of_equal_shapes(const NodeData& node) {
  return node.op->engine->map && node.op->engine->map(NodeContext(node)).algebra == MapAlgebra::sum &&
         node.inputs[0].type().shape == node.inputs[1].type().shape;
}

}  // namespace symgrad::detail
