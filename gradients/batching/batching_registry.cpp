#include "batching_registry.hpp"

#include "batch_step.hpp"

namespace symgrad {
namespace {

int checked_index(const detail::NodeData& node, int i, int count, const char* what) {
  if (i >= 0 && i < count) return i;
  detail::throw_for_node(node, fmt::format("its batching rule asks for {} {} of {}", what, i, count));
}

}  // namespace

BatchContext::BatchContext(detail::BatchStep& step) : NodeContext(step.node), step_(&step) {}

const OpDef& BatchContext::op() const { return *step_->node.op; }
int BatchContext::inputs() const { return step_->node.input_count(); }
int BatchContext::outputs() const { return step_->node.output_count(); }
Output BatchContext::rows() const { return step_->batcher.count(); }

bool BatchContext::is_batched(int i) const {
  return step_->is_batched(checked_index(node_data(), i, inputs(), "input"));
}

Output BatchContext::input(int i) const { return step_->input(checked_index(node_data(), i, inputs(), "input")); }

Output BatchContext::batched_input(int i) const {
  return step_->batched(checked_index(node_data(), i, inputs(), "input"));
}

void BatchContext::set(int i, const Output& value) {
  detail::require_in_graph(value, detail::Handles::graph(rows()));
  step_->set(checked_index(node_data(), i, outputs(), "output"), value);
}

void BatchContext::apply(const Inputs& operands) {
  const Outputs results = apply_op(rows().graph(), op(), operands, node_data().attrs);
  for (int i = 0; i < std::ssize(results); ++i) set(i, results[i]);
}

void BatchingRegistry::add(std::string_view op_type, BatchFunction rule, Location location) {
  if (find(op_type) != nullptr) {
    throw InvalidArgument(
        detail::located(location, fmt::format("the op {} already has a batching rule; use replace()", op_type)));
  }
  replace(op_type, std::move(rule), location);
}

void BatchingRegistry::replace(std::string_view op_type, BatchFunction rule, Location location) {
  if (!rule)
    throw InvalidArgument(detail::located(location, fmt::format("the batching rule for {} is empty", op_type)));
  rules_[std::string(op_type)] = std::move(rule);
}

const BatchFunction* BatchingRegistry::find(std::string_view op_type) const {
  const auto found = rules_.find(op_type);
  return found == rules_.end() ? nullptr : &found->second;
}

void batch_leading_axes(BatchContext& c) { c.step().apply(c.step().all_batched()); }

}  // namespace symgrad
