#include "reduce.hpp"

#include <cfloat>
#include <cmath>
#include <numeric>

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/apply_map.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/short_floats.hpp"
#include "../op_table.hpp"
#include "reduction.hpp"

namespace symgrad {
namespace detail {
namespace {

constexpr const char* of_numbers = "input: T, reduction_indices: Tidx -> output: T; T: number, Tidx: index";
constexpr const char* of_bools = "input: bool, reduction_indices: Tidx -> output: bool; Tidx: index";

const OpDef& sum_op() {
  static const OpDef op = reduction_op("Sum", of_numbers, Reducer::sum);
  return op;
}

// Integers are added as int64, so that the sum of narrower ones cannot wrap.
Outputs expand_mean(const Node& node) {
  const Output x = node.inputs()[0];
  const DType dtype = is_float(x.dtype()) ? x.dtype() : DType::int64;
  const Attrs attrs = {{"keep_dims", node.attr<bool>("keep_dims")}};
  const Output sum = apply_op(sum_op(), {cast(x, dtype), node.inputs()[1]}, attrs)[0];
  return {cast(sum / (is_float(dtype) ? reduced_count(node) : maximum(reduced_count(node), 1)), x.dtype())};
}

const OpDef& mean_op() {
  static const OpDef op = {
      .name = "Mean", .signature = of_numbers, .attrs = sum_op().attrs, .infer = sum_op().infer, .expand = expand_mean};
  return op;
}

// Imported graphs count elements as the product of a shape.
void infer_prod(InferContext& c) {
  sum_op().infer(c);
  if (c.rank(0) != 1 || c.ints(1).size() != 1 || !c.has_known_values(0)) return;
  const std::vector<Extent>& factors = c.type(0).values;
  c.set_values(0, [&](int) { return std::accumulate(factors.begin(), factors.end(), Extent(1), std::multiplies<>()); });
}

const OpDef& prod_op() {
  static const OpDef op = [] {
    OpDef made = reduction_op("Prod", of_numbers, Reducer::product);
    made.infer = infer_prod;
    return made;
  }();
  return op;
}

const OpDef& max_op() {
  static const OpDef op = reduction_op("Max", of_numbers, Reducer::maximum);
  return op;
}

const OpDef& min_op() {
  static const OpDef op = reduction_op("Min", of_numbers, Reducer::minimum);
  return op;
}

const OpDef& all_op() {
  static const OpDef op = reduction_op("All", of_bools, Reducer::minimum);
  return op;
}

const OpDef& any_op() {
  static const OpDef op = reduction_op("Any", of_bools, Reducer::maximum);
  return op;
}

}  // namespace

void add_reduce_ops(OpTable& ops) {
  for (const OpDef* op : {&sum_op(), &mean_op(), &prod_op(), &max_op(), &min_op(), &all_op(), &any_op()}) ops.add(*op);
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

Output reduce_prod(Input x, const ReduceOptions& options) {
  return detail::apply_reduction(detail::prod_op(), x, options);
}

Output reduce_max(Input x, const ReduceOptions& options) {
  return detail::apply_reduction(detail::max_op(), x, options);
}

Output reduce_min(Input x, const ReduceOptions& options) {
  return detail::apply_reduction(detail::min_op(), x, options);
}

Output reduce_all(Input x, const ReduceOptions& options) {
  return detail::apply_reduction(detail::all_op(), x, options);
}

Output reduce_any(Input x, const ReduceOptions& options) {
  return detail::apply_reduction(detail::any_op(), x, options);
}

// The result does not depend on the shift, so no gradient flows through that, and the backward pass is one product
// with the exponentials of the forward pass.
Output reduce_logsumexp(Input x, const ReduceOptions& options) {
  if (const Output value = x.output(); detail::is_short_float(value.dtype())) {
    return cast(reduce_logsumexp(Input(detail::widened(value), x.location()), options), value.dtype());
  }
  const Output peak = reduce_max(x, options);
  if (!is_float(peak.dtype())) detail::fail("reduce_logsumexp needs floats, not {}", to_string(x.output()));
  const double most = detail::by_float<double>(peak.dtype(), FLT_MAX, DBL_MAX);
  const Output shift = clip_by_value(stop_gradient(peak), -most, most);
  const Output powers = exp(x - detail::with_reduced_axes(peak.node(), shift));
  const Output sum = reduce_sum(powers, options);
  if (peak.dtype() == DType::float64) return log(sum) + shift;
  // `lost` is the rounding error of adding the small terms to the largest, which is 1. At a tie for the largest, it is
  // a whole number instead, and is ignored. It takes a second sum, which is not worth the 1e-16 of a float64.
  const Output lost = reduce_sum(detail::apply_map("ReluGrad", {powers, 1 - powers}), options) - (sum - 1);
  return log(sum) + stop_gradient(where(abs(lost) < 0.5, lost / sum, 0)) + shift;
}

Output norm(Input x, const NormOptions& options) {
  if (const Output value = x.output(); detail::is_short_float(value.dtype())) {
    return cast(norm(Input(detail::widened(value), x.location()), options), value.dtype());
  }
  const ReduceOptions over = {options.axes, options.keep_dims};
  const Output sizes = abs(x);
  if (!is_float(sizes.dtype())) detail::fail("norm needs floats, not {}", to_string(x.output()));
  if (!(options.order > 0)) detail::fail("norm: order must be positive, not {}", options.order);
  if (options.order == 1) return reduce_sum(sizes, over);
  const Output peak = reduce_max(sizes, over);
  if (std::isinf(options.order)) return maximum(peak, 0);
  // Dividing by the largest magnitude keeps the powers in range. Tighter bounds on that scale also keep the gradient's
  // products in range, but they suffice only for orders up to 2.
  using Bounds = std::pair<double, double>;
  const Bounds for_squares = detail::by_float(peak.dtype(), Bounds{0x1p-80, 0x1p90}, Bounds{0x1p-600, 0x1p700});
  const Bounds widest = detail::by_float(peak.dtype(), Bounds{FLT_MIN, FLT_MAX}, Bounds{DBL_MIN, DBL_MAX});
  const auto [least, most] = options.order <= 2 ? for_squares : widest;
  const Output scale = clip_by_value(stop_gradient(peak), least, most);
  const Output scaled = x / detail::with_reduced_axes(peak.node(), scale);
  const Output sum = reduce_sum(options.order == 2 ? square(scaled) : pow(abs(scaled), options.order), over);
  return where(equal(sum, 0), 0, options.order == 2 ? sqrt(sum) : pow(sum, 1 / options.order)) * scale;
}

}  // namespace symgrad
