#include "data_parallel.hpp"

#include "../../ops/array/join.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../../ops/state/state.hpp"
#include "../option_checks.hpp"
#include "../state_variables.hpp"
#include "collective_ops.hpp"

namespace symgrad::mpi {
namespace {

using Pairs = std::vector<GradientAndVariable>;

// Each of these builds weighted sums over the ranks. `last` is the latest exchange, which orders the next one.

// Sums all `values` in one exchange. They have one dtype, and the shapes of the variables.
Outputs weighted_sums(Outputs values, const std::vector<Variable>& variables, const Output& share, Output& last) {
  if (values.empty()) return {};
  std::vector<std::int64_t> sizes;
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = reshape(values[i], {sizes.emplace_back(variables[i].shape().elements())});
  last = detail::all_sum(multiply_no_nan(concat(values, 0), cast(share, values[0].dtype())), last);
  Outputs sums = split_sizes(last, sizes, 0);
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = reshape(sums[i], variables[i].shape());
  return sums;
}

// Averages the moving statistics of batch norms, in float64 so that a float32 one on which the ranks agree is kept.
std::vector<Operation> average_statistics(const Graph& graph, const Output& share, Output& last) {
  std::vector<Variable> statistics;
  Outputs values;
  detail::GraphData& data = detail::Handles::graph(graph);
  for (const detail::VariableData& variable : data.variables) {
    if (!variable.is_batch_statistic) continue;
    statistics.push_back(detail::Handles::wrap_variable(data, *variable.node));
    // Unlike a read, a write starts from what the earlier writes of the run have left.
    values.push_back(cast<double>(assign_add(statistics.back(), 0)));
  }
  const Outputs means = weighted_sums(values, statistics, share, last);
  std::vector<Operation> writes;
  for (std::size_t i = 0; i < means.size(); ++i)
    writes.emplace_back(assign(statistics[i], cast(means[i], statistics[i].dtype())));
  return writes;
}

void sum_dense(Pairs& pairs, DType dtype, const Output& share, Output& last) {
  std::vector<Gradient*> members;
  std::vector<Variable> variables;
  Outputs values;
  for (auto& [gradient, variable] : pairs) {
    if (gradient.is_sparse() || gradient.dtype() != dtype) continue;
    members.push_back(&gradient);
    variables.push_back(variable);
    values.push_back(gradient.dense());
  }
  const Outputs sums = weighted_sums(values, variables, share, last);
  for (std::size_t i = 0; i < sums.size(); ++i)
    *members[i] = detail::blame_if_dense(sums[i], *members[i]->made_dense_by());
}

// The optimizer adds up repeated rows, in the order of the ranks.
void sum_sparse(Gradient& gradient, const Output& counts, const Output& share, Output& last) {
  const auto [values, indices, dense_shape] = gradient.slices();
  const Output all_indices = detail::all_gather(indices, counts, last);
  last = detail::all_gather(multiply_no_nan(values, cast(share, values.dtype())), counts, all_indices);
  gradient = IndexedSlices{last, all_indices, dense_shape};
}

}  // namespace

DataParallel::DataParallel(const World& world, Optimizer& optimizer, DataParallelOptions options, Location location)
    : world_(&world), optimizer_(&optimizer), options_(std::move(options)) {
  detail::OptionChecks("DataParallel", location).not_negative("weight", options_.weight);
}

Operation DataParallel::minimize(Input loss) { return minimize(loss, loss.output().graph().trainable_variables()); }

Operation DataParallel::minimize(Input loss, const std::vector<Variable>& variables) {
  const Pairs means = average(optimizer_->compute_gradients(loss, variables), loss.location());
  return optimizer_->apply_gradients(means, loss.location());
}

Pairs DataParallel::average(const Pairs& gradients, Location location) const {
  detail::set_current_location(location);
  Graph graph = detail::checked_graph_of(gradients);
  const Graph::NameScope scope = graph.scope("DataParallel");
  const Output given = options_.weight.like(graph.constant(Tensor::scalar(0.0)));
  const Output weight =
      detail::checked(given, logical_and(given >= 0, is_finite(given)), "a rank's weight must be finite and 0 or more");

  // One small exchange tells every rank's weight and numbers of rows. A rank of weight 0 sends no rows, since a lazy
  // optimizer would move them.
  Pairs pairs = detail::with_wide_gradients(gradients);
  Outputs header = {weight};
  for (auto& [gradient, variable] : pairs) {
    if (!gradient.is_sparse()) continue;
    gradient = detail::distinct_rows(gradient, variable);
    header.push_back(where(weight > 0, cast<double>(dim(gradient.slices().indices, 0)), 0));
  }
  const Output one_each = Input(std::vector<std::int64_t>(world_->size(), 1)).output_in(graph);
  Output last = detail::all_gather(expand_dims(stack(header), 0), one_each, weight);
  const Outputs columns = unstack(last, 1);
  const Output total = reduce_sum(columns[0]);
  Output share = weight / detail::checked(total, total > 0, "the weights of all ranks are 0");
  share = with_effects(share, average_statistics(graph, share, last));

  for (const DType dtype : detail::all_dtypes) {
    if (is_float(dtype)) sum_dense(pairs, dtype, share, last);
  }
  auto counts = columns.begin();
  for (auto& [gradient, variable] : pairs) {
    if (gradient.is_sparse()) sum_sparse(gradient, cast<std::int64_t>(*++counts), share, last);
  }
  return pairs;
}

}  // namespace symgrad::mpi
