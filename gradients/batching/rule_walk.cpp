#include "rule_walk.hpp"

#include <algorithm>

#include "../../autodiff/graph/data_extents.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../../autodiff/graph/origin_scope.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../reserved_op_names.hpp"
#include "row_by_row.hpp"
#include "rules/rules.hpp"

namespace symgrad::detail {
namespace {

bool has_bit(std::uint64_t mask, int input) { return input < 64 && (mask >> input & 1) != 0; }

bool has_shapes_from_rows(const NodeData& node, const RowList& inputs) {
  const std::uint64_t mask = node.dependence.through_ints | node.dependence.through_data;
  for (int i = 0; i < node.input_count(); ++i) {
    if (inputs[i].is_batched && (i < 64 ? has_bit(mask, i) : node.dependence.is_dynamic)) return true;
  }
  return false;
}

bool is_padded(const Rows& rows) { return rows.padded_steps.node != nullptr; }

void check_result(const BatchStep& step, int slot) {
  const Rows& result = step.results[slot];
  if (Handles::is_empty(result.value))
    throw_for_node(step.node, fmt::format("its batching rule does not set output {}", slot));
  const ValueType& given = type_of(result.value);
  Extents wanted = step.node.outputs[slot].shape;
  if (result.is_batched) wanted.insert(0, type_of(step.batcher.count()).values.at(0));
  const auto may_agree = [](Extent a, Extent b) { return !known_less(a, b) && !known_less(b, a); };
  if (given.dtype == step.node.outputs[slot].dtype && std::ranges::equal(given.shape, wanted, may_agree)) return;
  throw_for_node(step.node,
                 fmt::format("its batching rule gives {} for output {}, which must be {}", to_string(result.value),
                             slot, describe(step.node.outputs[slot].dtype, to_shape(wanted))));
}

void apply_rule(BatchStep& step) {
  const OpDef& op = *step.node.op;
  BatchContext context(step);
  if (const BatchFunction* rule = shadows_standard_op(op) ? nullptr : step.batcher.registry().find(op.name)) {
    (*rule)(context);
  } else if (op.batch) {
    op.batch(context);
  } else if (op.engine->map || step.node.dependence.broadcasts) {
    batch_map(step);
  }
}

class RuleWalk {
 public:
  RuleWalk(Batcher& batcher, const Body& body, const RowList& arguments)
      : batcher_(batcher), body_(body), needed_(needed_nodes(body)), values_(body.graph->nodes.size()) {
    for (std::size_t i = 0; i < arguments.size(); ++i) values_[body.arguments[i].node->id] = {arguments[i]};
    const auto use = [&](Value value) {
      if (value.node->output_count() > 1)
        used_.try_emplace(value.node->id, value.node->output_count()).first->second[value.slot] = true;
    };
    std::ranges::for_each(body.results, use);
    for (const NodeData& node : body.graph->nodes) {
      if (needed_.contains(node)) std::ranges::for_each(node.inputs, use);
    }
  }

  std::optional<RowList> run() {
    for (NodeData& node : body_.graph->nodes) {
      if (!values_[node.id].empty() || !needed_.contains(node)) continue;
      RowList inputs = find(node.inputs);
      const bool may_be_uneven =
          std::ranges::any_of(inputs, is_padded) || (has_shapes_from_rows(node, inputs) && has_extents_from_data(node));
      if (may_be_uneven && !takes_padding(node, inputs)) return {};
      if (is_sum_of_equal_shapes(node)) batch_sparse_term(node, inputs);
      std::optional<RowList> outputs = run_node(node, std::move(inputs));
      if (!outputs) return {};
      values_[node.id] = std::move(*outputs);
    }
    RowList results = find(body_.results);
    return std::ranges::any_of(results, is_padded) ? std::nullopt : std::optional(std::move(results));
  }

 private:
  RowList find(std::span<const Value> inner) const {
    RowList list;
    list.reserve(inner.size());
    for (const Value value : inner) list.push_back(values_[value.node->id][value.slot]);
    return list;
  }

  // In a loop, a scatter is added to a batched carry in place, but not if it must first be broadcast to all rows. So a
  // shared scatter in such a sum is built again as a batched one.
  void batch_sparse_term(const NodeData& sum, RowList& inputs) {
    if (inputs[0].is_batched == inputs[1].is_batched || Handles::graph(batcher_.count()).loop_indices.empty()) return;
    const int shared = inputs[0].is_batched ? 1 : 0;
    int budget = 64;
    if (std::optional<Rows> term = batched_if_sparse(*sum.inputs[shared].node, budget)) inputs[shared] = *term;
  }

  // Builds a scatter, or sums and reshapes of scatters, as a batched value. It gives up after `budget` nodes.
  std::optional<Rows> batched_if_sparse(NodeData& node, int& budget) {
    const bool is_sparse = is_mostly_zeros(node);
    if (--budget < 0 || !(is_sparse || is_reshape(node) || is_sum_of_equal_shapes(node))) return {};
    RowList inputs = find(node.inputs);
    for (int i = 0; i < node.input_count(); ++i) {
      if (!is_float(inputs[i].value.dtype())) continue;
      std::optional<Rows> term =
          is_sparse ? Rows{batcher_.batched(inputs[i]), true} : batched_if_sparse(*node.inputs[i].node, budget);
      if (!term) return {};
      inputs[i] = std::move(*term);
    }
    const std::optional<RowList> outputs = run_node(node, std::move(inputs));
    return outputs ? std::optional(outputs->at(0)) : std::nullopt;
  }

  std::optional<RowList> run_node(NodeData& node, RowList inputs) {
    const OriginScope scope(Handles::graph(batcher_.count()), node);
    BatchStep step = {batcher_, node, std::move(inputs), node.output_count() > 1 ? used_[node.id] : std::vector{true},
                      RowList(node.outputs.size())};
    for (int i = 0; i < node.input_count(); ++i) {
      if (step.is_batched(i) && is_only_measured(node, i)) step.inputs[i] = {step.blank_row(i)};
    }
    if (std::ranges::none_of(step.inputs, &Rows::is_batched)) {
      step.apply(step.all_as_given(), false);
      return std::move(step.results);
    }
    // The rule of a node with a body passes the mask of active rows on to that body. Any other rule gets safe inputs.
    const ActiveRows* active = batcher_.active();
    const std::optional<Value> when_idle = active != nullptr ? result_when_idle(step) : std::nullopt;
    if (active != nullptr && !node.has_body() && !is_safe_when_idle(node))
      replace_idle_rows(step, *batcher_.set_active({}));
    apply_rule(step);
    batcher_.set_active(active);
    if (std::ranges::all_of(step.results, Handles::is_empty, &Rows::value)) {
      if (has_extents_from_data(node) || (active != nullptr && node.has_body())) return {};
      return row_by_row(batcher_.count(), [&](const Outputs& row) { return step.clone(row); }, step.inputs);
    }
    for (int slot = 0; slot < node.output_count(); ++slot) {
      if (step.used[slot]) check_result(step, slot);
      step.results[slot].when_idle = when_idle;
    }
    return std::move(step.results);
  }

  Batcher& batcher_;
  const Body& body_;
  NeededNodes needed_;
  std::vector<RowList> values_;
  std::unordered_map<int, std::vector<bool>> used_;  // For each node of several outputs, which of them are read.
};

}  // namespace

std::optional<RowList> batch_by_rules(Batcher& batcher, const Body& body, const RowList& arguments) {
  return RuleWalk(batcher, body, arguments).run();
}

// This case is the gradient of a While: two such Scans, of which the first stacks the slices of the second.
bool takes_padding(const NodeData& node, const RowList& inputs) {
  if (node.op != &scan_op() || !inputs[0].is_batched) return false;
  const ScanLayout layout{NodeContext(node)};
  for (int i = 0; i < node.input_count(); ++i) {
    if (inputs[i].padded_steps != (layout.is_slice(i) ? node.inputs[0] : Value())) return false;
  }
  return true;
}

bool is_only_measured(const NodeData& node, int input) { return has_bit(node.op->shape_only_inputs, input); }

}  // namespace symgrad::detail
