#include "accumulator.hpp"

#include "../../ops/array/fill.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/random/init.hpp"
#include "../../ops/state/state.hpp"
#include "../../ops/state/update.hpp"
#include "../option_checks.hpp"
#include "../state_variables.hpp"
#include "row_set.hpp"

namespace symgrad {
namespace {

using detail::GradientRows;

// Each sum is emptied before it is added to, so that a run which does both loses nothing.
struct SumWrites {
  std::vector<Operation> clear, add;
};

void add_term(Outputs& sums, const Output& term) { sums[0] = sums[0] + term; }
void overwrite(Outputs& sums, const Output& value) { sums[0] = value; }

Gradient keep_dense_sum(const Variable& sum, const Output& term, SumWrites& writes) {
  writes.clear.emplace_back(assign(sum, zeros_like(sum)));
  writes.add.push_back(detail::apply_update({sum}, term, {}, add_term));
  return Output(sum);
}

Gradient keep_sparse_sum(const Variable& sum, const detail::RowSet& touched, const IndexedSlices& term,
                         const Output& has_weight, SumWrites& writes) {
  const Output rows = touched.members();
  const IndexedSlices held = detail::distinct_rows(IndexedSlices{gather(sum, rows), rows, shape_of(sum)}, sum);
  writes.clear.push_back(
      detail::apply_update({sum}, zeros_like(held.values), GradientRows{held.indices, true}, overwrite));
  writes.clear.push_back(touched.clear());
  writes.add.push_back(detail::apply_update({sum}, term.values, GradientRows{term.indices, true}, add_term));
  writes.add.push_back(touched.insert(cast<std::int64_t>(term.indices), has_weight));
  return held;
}

}  // namespace

GradientAccumulator::GradientAccumulator(const std::vector<GradientAndVariable>& gradients,
                                         const GradientAccumulatorOptions& options, Location location) {
  detail::OptionChecks("GradientAccumulator", location).positive("weight", options.weight);
  Graph graph = detail::checked_graph_of(gradients);
  const Graph::NameScope scope = graph.scope(options.name);
  const auto add_state = [&](const std::string& of, const std::string& slot, DType dtype, const Shape& shape) {
    const std::string name = (of.empty() ? "" : of + "/") + options.name + "_" + slot;
    return variables_.emplace_back(
        detail::add_state(graph, name, dtype, shape, init::zeros(), {options.name, slot, of}));
  };

  weight_ = add_state({}, "weight", DType::float64, {});
  const Output weight = options.weight.like(weight_);
  SumWrites writes = {{assign(weight_, 0)}, {}};
  const Output is_valid = logical_and(weight >= 0, is_finite(weight));
  writes.add.emplace_back(
      assign_add(weight_, detail::checked(weight, is_valid, "the weight of a batch must be 0 or more, and finite")));
  for (const auto& [gradient, variable] : detail::with_wide_gradients(gradients)) {
    const Variable sum = variables_.emplace_back(detail::add_slot(variable, options.name, "sum", init::zeros()));
    sums_.emplace(variable, sum);
    // A batch of weight 0 is often empty, and the gradient of its mean loss NaN.
    const auto weighted = [&](const Output& values) { return multiply_no_nan(values, cast(weight, sum.dtype())); };
    if (const std::optional<Node> cause = gradient.made_dense_by()) {
      means_.push_back({detail::blame_if_dense(keep_dense_sum(sum, weighted(gradient), writes), *cause), variable});
      continue;
    }
    const detail::RowSet touched = {add_state(variable.name(), "rows", DType::int64, {variable.shape()[0]}),
                                    add_state(variable.name(), "row_count", DType::int64, {})};
    IndexedSlices term = detail::distinct_rows(gradient, variable);
    term.values = weighted(term.values);
    means_.push_back({keep_sparse_sum(sum, touched, term, weight > 0, writes), variable});
  }
  add_ = group(writes.add, "add");

  const Output total = detail::checked(weight_, weight_ > 0, "the GradientAccumulator is empty: run its add() first");
  const Output factor = with_effects(1 / total, writes.clear);
  for (auto& [mean, variable] : means_) mean = mean.scaled(cast(factor, mean.dtype()));
  variables_ = detail::sorted_by_name(std::move(variables_));
}

std::optional<Variable> GradientAccumulator::sum(const Variable& variable) const {
  const auto found = sums_.find(variable);
  return found == sums_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace symgrad
