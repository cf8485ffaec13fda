// Ops that work along axes: reductions, rankings, softmax, and the norms that have no channels.
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/nn/normalization.hpp"
#include "../../../../ops/nn/softmax.hpp"
#include "../../../../ops/reduce/cumulative.hpp"
#include "../../../../ops/reduce/ranking.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

using Reduction = Output (*)(Input, const ReduceOptions&);

// An empty list means all axes, unless an attribute says none.
Output reduced(OnnxNode& n, Reduction reduce) {
  const Integers listed = n.attribute_or_input("axes", 1).value_or(Integers());
  ReduceOptions options = {.keep_dims = n.flag("keepdims", true)};
  if (!listed.empty() || n.flag("noop_with_empty_axes")) options.axes = checked_axes(listed, rank_of(n[0]));
  return reduce(n[0], options);
}

Output largest(Input x, const ReduceOptions& options) {
  return x.dtype() == DType::boolean ? reduce_any(x, options) : reduce_max(x, options);
}
Output smallest(Input x, const ReduceOptions& options) {
  return x.dtype() == DType::boolean ? reduce_all(x, options) : reduce_min(x, options);
}
Output sum_of_magnitudes(Input x, const ReduceOptions& options) { return reduce_sum(abs(x), options); }
Output sum_of_squares(Input x, const ReduceOptions& options) { return reduce_sum(square(x), options); }
Output log_of_sum(Input x, const ReduceOptions& options) { return log(reduce_sum(x, options)); }
Output euclidean_norm(Input x, const ReduceOptions& options) {
  const Output floats = is_float(x.dtype()) ? x.output() : cast<double>(x);
  return cast(norm(floats, {.axes = options.axes, .keep_dims = options.keep_dims}), x.dtype());
}

ReduceOptions over_pixels(const Output& x) { return {.axes = axes_between(2, rank_of(x)), .keep_dims = true}; }

Output import_global_lp_pool(OnnxNode& n) {
  return norm(n[0], {over_pixels(n[0]).axes, true, static_cast<double>(n.integer("p", 2))});
}

Output index_of_extreme(OnnxNode& n, Output (*find)(Input, int)) {
  const int axis = checked_axis(n.integer("axis", 0), rank_of(n[0]));
  const Output place =
      n.flag("select_last_index") ? dim(n[0], axis) - 1 - find(reverse(n[0], {axis}), axis) : find(n[0], axis);
  return n.flag("keepdims", true) ? expand_dims(place, axis) : place;
}

Output accumulated(OnnxNode& n, Output (*accumulate)(Input, int, CumulativeOptions)) {
  const Integers axis = n.known_integers(1);
  if (axis.size() != 1) fail("it needs one axis, not {}", axis.size());
  return accumulate(n[0], checked_axis(axis[0], rank_of(n[0])), {n.flag("exclusive"), n.flag("reverse")});
}

Output import_top_k(OnnxNode& n) {
  const int last = rank_of(n[0]) - 1;
  const int axis = checked_axis(n.integer("axis", -1), last + 1);
  const Input count = n.has("k") ? Input(n.integer("k")) : Input(cast<std::int32_t>(n.scalar(1)));
  const Output x = with_axis_moved(n[0], axis, last);
  // Reverses the order of values without overflow, to find the smallest. It is its own inverse.
  const auto order_reversed = [&](const Output& values) {
    if (n.flag("largest", true)) return values;
    return is_float(x.dtype()) ? -values : x.dtype() == DType::uint8 ? 255 - values : -1 - values;
  };
  const TopK top = top_k(order_reversed(x), count);
  n.set(1, with_axis_moved(cast<std::int64_t>(top.indices), last, axis));
  return with_axis_moved(order_reversed(top.values), last, axis);
}

Output as_rows_from(const Output& x, int axis) {
  if (axis == rank_of(x) - 1) return x;
  std::vector<Input> extents = dims_of(x, 0, axis);
  extents.push_back(product_of(dims_of(x, axis)));
  return reshape(x, extents);
}

Output shaped_as(const Output& rows, const Output& x) {
  return rank_of(rows) == rank_of(x) ? rows : reshape(rows, dims_of(x));
}

// Before opset 13, all axes from `axis` on count as one.
Output along_axis(OnnxNode& n, Output (*of_rows)(Input)) {
  const int last = rank_of(n[0]) - 1;
  const int axis = checked_axis(n.integer("axis", n.opset() >= 13 ? -1 : 1), last + 1);
  if (n.opset() < 13) return shaped_as(of_rows(as_rows_from(n[0], axis)), n[0]);
  return with_axis_moved(of_rows(with_axis_moved(n[0], axis, last)), last, axis);
}

Output hardmax(Input x) { return cast(one_hot(argmax(x, -1), dim(x, -1)), x.dtype()); }

Output import_lp_normalization(OnnxNode& n) {
  const int axis = checked_axis(n.integer("axis", -1), rank_of(n[0]));
  const Output length = norm(n[0], {{axis}, true, static_cast<double>(n.integer("p", 2))});
  // A vector of zeros gives NaN in ONNX 1.20, and zeros in the releases that have opset 26.
  return n.opset() >= 26 ? divide_no_nan(n[0], length) : n[0] / length;
}

Output import_mean_variance_normalization(OnnxNode& n) {
  const Integers axes = n.has("axes") ? n.integers("axes") : Integers{0, 2, 3};
  const Moments found = moments(n[0], {checked_axes(axes, rank_of(n[0])), true});
  return (n[0] - found.mean) / (sqrt(found.variance) + 1e-9);
}

Output import_layer_normalization(OnnxNode& n) {
  const int axis = checked_axis(n.integer("axis", -1), rank_of(n[0]));
  const double epsilon = n.number("epsilon", 1e-5F);
  if (n.has_output(1) || n.has_output(2)) {
    const Moments found = moments(n[0], {axes_between(axis, rank_of(n[0])), true});
    const DType dtype = n.dtype("stash_type", DType::float32);
    n.set(1, cast(found.mean, dtype));
    n.set(2, cast(rsqrt(found.variance + epsilon), dtype));
  }
  const Output scaled = shaped_as(standardize(as_rows_from(n[0], axis), epsilon), n[0]) * n[1];
  return n.has_input(2) ? scaled + n[2] : scaled;
}

Output import_rms_normalization(OnnxNode& n) {
  const int axis = checked_axis(n.integer("axis", -1), rank_of(n[0]));
  const Output power = reduce_mean(square(n[0]), {axes_between(axis, rank_of(n[0])), true});
  return cast(n[0] * rsqrt(power + n.number("epsilon", 1e-5F)), n[1].dtype()) * n[1];
}

constexpr std::string_view reducing = "axes keepdims noop_with_empty_axes";

constexpr Adapter reduction_table[] = {
    {"ArgMax", [](OnnxNode& n) { return index_of_extreme(n, argmax); }, 1, "axis keepdims select_last_index"},
    {"ArgMin", [](OnnxNode& n) { return index_of_extreme(n, argmin); }, 1, "axis keepdims select_last_index"},
    {"CumProd", [](OnnxNode& n) { return accumulated(n, cumprod); }, 2, "exclusive reverse"},
    {"CumSum", [](OnnxNode& n) { return accumulated(n, cumsum); }, 2, "exclusive reverse"},
    {"GlobalAveragePool", [](OnnxNode& n) { return reduce_mean(n[0], over_pixels(n[0])); }},
    {"GlobalLpPool", import_global_lp_pool, 1, "p"},
    {"GlobalMaxPool", [](OnnxNode& n) { return reduce_max(n[0], over_pixels(n[0])); }},
    {"Hardmax", [](OnnxNode& n) { return along_axis(n, hardmax); }, 1, "axis"},
    {"LayerNormalization", import_layer_normalization, 3, "axis epsilon stash_type", 7, {}, {0, -1, -1}},
    {"LogSoftmax", [](OnnxNode& n) { return along_axis(n, log_softmax); }, 1, "axis"},
    {"LpNormalization", import_lp_normalization, 1, "axis p"},
    {"MeanVarianceNormalization", import_mean_variance_normalization, 1, "axes", 9},
    {"RMSNormalization", import_rms_normalization, 2, "axis epsilon stash_type", 7, {}, {1}},
    {"ReduceL1", [](OnnxNode& n) { return reduced(n, sum_of_magnitudes); }, 2, reducing},
    {"ReduceL2", [](OnnxNode& n) { return reduced(n, euclidean_norm); }, 2, reducing},
    {"ReduceLogSum", [](OnnxNode& n) { return reduced(n, log_of_sum); }, 2, reducing},
    {"ReduceLogSumExp", [](OnnxNode& n) { return reduced(n, reduce_logsumexp); }, 2, reducing},
    {"ReduceMax", [](OnnxNode& n) { return reduced(n, largest); }, 2, reducing},
    {"ReduceMean", [](OnnxNode& n) { return reduced(n, reduce_mean); }, 2, reducing},
    {"ReduceMin", [](OnnxNode& n) { return reduced(n, smallest); }, 2, reducing},
    {"ReduceProd", [](OnnxNode& n) { return reduced(n, reduce_prod); }, 2, reducing},
    {"ReduceSum", [](OnnxNode& n) { return reduced(n, reduce_sum); }, 2, reducing},
    {"ReduceSumSquare", [](OnnxNode& n) { return reduced(n, sum_of_squares); }, 2, reducing},
    {"Softmax", [](OnnxNode& n) { return along_axis(n, softmax); }, 1, "axis"},
    {"TopK", import_top_k, 2, "axis k largest sorted"},
};

}  // namespace

Adapters reduction_adapters() { return reduction_table; }

}  // namespace symgrad::detail::onnx_import
