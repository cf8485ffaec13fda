// (x - mean) / sqrt(variance + epsilon) along one axis, which is a layer norm without its gain and bias.
#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/nn/normalization.hpp"
#include "matcher.hpp"

namespace symgrad::detail::onnx_import {
namespace {

struct AlongAxis {
  Output x;
  int axis;
};

std::optional<AlongAxis> averaged(const Matcher& match, const Output& value) {
  const std::optional<Node> mean = match.producer(value, "Mean");
  if (!mean || !mean->attr<bool>("keep_dims")) return {};
  const std::vector<int> axes = fixed_axes(mean->inputs()[1], value.shape().rank());
  return axes.size() == 1 ? std::optional(AlongAxis{mean->inputs()[0], axes[0]}) : std::nullopt;
}

std::optional<AlongAxis> centered(const Matcher& match, const Output& value) {
  const Outputs terms = match.operands(value, "Sub");
  const std::optional<AlongAxis> mean = terms.empty() ? std::nullopt : averaged(match, terms[1]);
  return mean && is_same(mean->x, terms[0]) ? mean : std::nullopt;
}

std::optional<Output> squared(const Matcher& match, const Output& value) {
  if (const Outputs power = match.operands(value, "Pow"); !power.empty() && match.is_number(power[1], 2))
    return power[0];
  const Outputs both = match.operands(value, "Mul");
  return !both.empty() && is_same(both[0], both[1]) ? std::optional(both[0]) : std::nullopt;
}

// The dividend and the divisor, also of a product with a reciprocal.
Outputs quotient_parts(const Matcher& match, const Output& value) {
  const Outputs both = match.operands(value, "Mul");
  for (std::size_t i = 0; i < both.size(); ++i) {
    if (const Outputs inner = match.operands(both[1 - i], "Reciprocal"); !inner.empty()) return {both[i], inner[0]};
    const Outputs inner = match.operands(both[1 - i], "RealDiv");
    if (!inner.empty() && match.is_number(inner[0], 1)) return {both[i], inner[1]};
  }
  return match.operands(value, "RealDiv");
}

}  // namespace

std::optional<Formula> match_standardize(const Matcher& match, const Output& value) {
  const Outputs parts = quotient_parts(match, value);
  const std::optional<AlongAxis> rows = parts.empty() ? std::nullopt : centered(match, parts[0]);
  const Outputs root = rows ? match.operands(parts[1], "Sqrt") : Outputs();
  const auto sum = root.empty() ? std::nullopt : match.shifted(root[0]);
  const std::optional<AlongAxis> variance = sum && sum->second >= 0 ? averaged(match, sum->first) : std::nullopt;
  const std::optional<Output> distance = variance ? squared(match, variance->x) : std::nullopt;
  const std::optional<AlongAxis> again = distance ? centered(match, *distance) : std::nullopt;
  if (!rows || !sum || !variance || !again) return {};
  if (!is_same(again->x, rows->x) || again->axis != rows->axis || variance->axis != rows->axis) return {};
  const int last = rows->x.shape().rank() - 1;
  const Output result = standardize(with_axis_moved(rows->x, rows->axis, last), sum->second);
  return Formula{with_axis_moved(result, last, rows->axis), {rows->x}};
}

}  // namespace symgrad::detail::onnx_import
