#include "reduce.hpp"

#include <numeric>

#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "reduction.hpp"

namespace symgrad {
namespace detail {
namespace {

const OpDef& sum_op() {
  static const OpDef op =
      reduction_op("Sum", "input: T, reduction_indices: Tidx -> output: T; T: number, Tidx: index", Reducer::sum);
  return op;
}

Outputs expand_mean(const Node& node) {
  return {apply_op(sum_op(), node.inputs(), {{"keep_dims", node.attr<bool>("keep_dims")}})[0] / reduced_count(node)};
}

const OpDef& mean_op() {
  static const OpDef op = {.name = "Mean",
                           .signature = "input: T, reduction_indices: Tidx -> output: T; T: float, Tidx: index",
                           .attrs = sum_op().attrs,
                           .infer = sum_op().infer,
                           .expand = expand_mean};
  return op;
}

}  // namespace

void add_reduce_ops(OpTable& ops) {
  ops.add(sum_op());
  ops.add(mean_op());
}

}  // namespace detail

std::vector<int> Axes::for_rank(int rank) const {
  std::vector<int> all(rank);
  std::iota(all.begin(), all.end(), 0);
  return axes_.value_or(all);
}

Output reduce_sum(Input x, const ReduceOptions& options) {
  return detail::apply_reduction(detail::sum_op(), x, options);
}

Output reduce_mean(Input x, const ReduceOptions& options) {
  return detail::apply_reduction(detail::mean_op(), x, options);
}

}  // namespace symgrad
