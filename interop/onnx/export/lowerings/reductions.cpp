// Reductions, cumulative ops and rankings. ONNX does not define how they order NaN, so NaN is handled separately.
#include <algorithm>
#include <cmath>
#include <limits>

#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/control/scan.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

std::vector<int> axes_of(const Call& c) { return fixed_axes(c.in[1], rank_of(c.in[0])); }

ReduceOptions options_of(const Call& c) { return {.axes = axes_of(c), .keep_dims = c.node.attr<bool>("keep_dims")}; }

Output reduced_by(const Call& c, const char* type) {
  const std::vector<int> axes = axes_of(c);
  if (axes.empty()) return c.in[0];
  if (is_narrow(c.in[0])) return c.on_int32()[0];
  return c.onnx(type, {c.in[0], c.ints({axes.begin(), axes.end()})},
                {{"keepdims", std::int64_t{c.node.attr<bool>("keep_dims")}}});
}

Output lower_mean(const Call& c) {
  const auto has_elements = [&](int axis) { return c.in[0].shape()[axis] > 0; };
  const bool is_plain = is_float(c.out.dtype()) && std::ranges::all_of(axes_of(c), has_elements);
  return is_plain ? reduced_by(c, "ReduceMean") : c.expanded();
}

// ONNX Runtime compares int64 wrongly from 2^31 on, so this takes their upper and lower halves in turn, as int32.
Output extreme_by_halves(const Call& c, std::int32_t neutral) {
  constexpr std::int64_t half = std::int64_t{1} << 31;
  const auto extreme = [&](const Output& x, bool keeps_axes) {
    return apply_op(c.node.op(), {x, c.in[1]}, {{"keep_dims", keeps_axes}})[0];
  };
  const Output upper = cast<std::int32_t>(floor_div(c.in[0], 2 * half));
  const Output lower = cast<std::int32_t>(floor_mod(c.in[0], 2 * half) - half);
  const Output rest = where(equal(upper, extreme(upper, true)), lower, neutral);
  const bool keeps_axes = c.node.attr<bool>("keep_dims");
  return as_int64(extreme(upper, keeps_axes)) * (2 * half) + (as_int64(extreme(rest, keeps_axes)) + half);
}

Output lower_extreme(const Call& c) {
  const Output& x = c.in[0];
  const bool is_max = c.node.op_type() == "Max";
  if (x.dtype() == DType::int64) return extreme_by_halves(c, is_max ? INT32_MIN : INT32_MAX);
  const Output extreme = reduced_by(c, is_max ? "ReduceMax" : "ReduceMin");
  if (is_float(x.dtype())) return where(reduce_any(is_nan(x), options_of(c)), std::nan(""), extreme);
  if (x.dtype() != DType::uint8) return extreme;
  return where(element_count(x) > 0, extreme, is_max ? 0 : UINT8_MAX);
}

Output count_of(const Call& c, const Output& flags) { return reduce_sum(as_int64(flags), options_of(c)); }

Output lower_cumsum(const Call& c) {
  if (is_narrow(c.in[0])) return c.on_int32()[0];
  const Output axis = c.node.graph().constant(std::int64_t{c.axis(1, rank_of(c.out))});
  return c.onnx("CumSum", {c.in[0], axis},
                {{"exclusive", std::int64_t{c.node.attr<bool>("exclusive")}},
                 {"reverse", std::int64_t{c.node.attr<bool>("reverse")}}});
}

Output lower_cumprod(const Call& c) {
  const int axis = c.axis(1, rank_of(c.out));
  const auto in_order = [&](const Output& x) { return c.node.attr<bool>("reverse") ? reverse(x, {0}) : x; };
  const Output x = cast(c.in[0], is_float(c.out.dtype()) ? DType::float64 : DType::int64);
  const Output factors = in_order(with_axis_moved(x, axis, 0));
  const auto step = [&](const Outputs& total, const Outputs& factor) {
    const Output next = total[0] * factor[0];
    return ScanResult{{next}, {c.node.attr<bool>("exclusive") ? total[0] : next}};
  };
  const Output totals = scan(step, {zeros_of(x, dims_of(factors, 1)) + 1}, {factors}).ys[0];
  return cast(with_axis_moved(in_order(totals), 0, axis), c.out.dtype());
}

Output lower_arg_extreme(const Call& c, double nan_as) {
  if (is_narrow(c.in[0])) return c.on_int32()[0];
  const Output x = is_float(c.in[0].dtype()) ? where(is_nan(c.in[0]), nan_as, c.in[0]) : c.in[0];
  const Attrs attributes = {{"axis", std::int64_t{c.axis(1, rank_of(x))}}, {"keepdims", std::int64_t{0}}};
  return cast(onnx_node(c.node.op_type(), {x}, {{DType::int64, type_of(c.out).shape}}, attributes)[0], c.out.dtype());
}

Outputs lower_top_k(const Call& c) {
  if (is_narrow(c.in[0])) return c.on_int32();
  const Output& x = c.in[0];
  const Output keys = is_float(x.dtype()) ? where(is_nan(x), unbounded, x) : x;
  const Extents& shape = type_of(c.out).shape;
  const Output places =
      onnx_node("TopK", {keys, expand_dims(as_int64(c.in[1]), 0)}, {{x.dtype(), shape}, {DType::int64, shape}})[1];
  return {gather_in_lines(x, places), cast(places, c.node.attr<DType>("index_type"))};
}

}  // namespace

std::span<const NamedLowering> reduction_lowerings() {
  using C = const Call&;
  static const NamedLowering table[] = {{"Sum", +[](C c) { return reduced_by(c, "ReduceSum"); }},
                                        {"Prod", +[](C c) { return reduced_by(c, "ReduceProd"); }},
                                        {"Mean", lower_mean},
                                        {"Max", lower_extreme},
                                        {"Min", lower_extreme},
                                        {"Any", +[](C c) { return count_of(c, c.in[0]) > 0; }},
                                        {"All", +[](C c) { return equal(count_of(c, logical_not(c.in[0])), 0); }},
                                        {"Cumsum", lower_cumsum},
                                        {"Cumprod", lower_cumprod},
                                        {"ArgMax", +[](C c) { return lower_arg_extreme(c, -unbounded); }},
                                        {"ArgMin", +[](C c) { return lower_arg_extreme(c, unbounded); }},
                                        {"TopKV2", lower_top_k}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
