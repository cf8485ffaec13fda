#include "debug_op.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>

#include "../graph/node_data.hpp"
#include "../io/context.hpp"
#include "../io/messages/tensor_proto.hpp"

namespace symgrad::detail {
namespace {

std::string_view trimmed(std::string_view text) {
  const auto is_space = [](unsigned char letter) { return std::isspace(letter) != 0; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::map<std::string, std::string> attrs_in_brackets(std::string_view op) {
  std::map<std::string, std::string> attrs;
  const std::size_t open = op.find('(');
  const bool is_plain = open == std::string_view::npos && op.find(')') == std::string_view::npos;
  if (is_plain) return attrs;
  if (open == std::string_view::npos || op.find(')') != op.size() - 1) {
    fail<FailedPrecondition>("Malformed debug op name {}", quote(op));
  }
  for (std::string_view rest = op.substr(open + 1); !rest.empty();) {
    const std::size_t end = rest.find_first_of(";)");
    const std::string_view entry = trimmed(rest.substr(0, end));
    rest.remove_prefix(end + 1);
    if (entry.empty()) continue;
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos || equals == 0 || equals + 1 == entry.size()) {
      fail<FailedPrecondition>("Malformed attributes in debug op name {}", quote(op));
    }
    if (attrs.emplace(entry.substr(0, equals), entry.substr(equals + 1)).second) continue;
    fail<FailedPrecondition>("Duplicate attribute name {} found in the debug op {}", quote(entry.substr(0, equals)),
                             quote(op));
  }
  return attrs;
}

std::string parse_flag(std::string text, bool& flag) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const bool is_true = text == "true" || text == "t" || text == "1";
  if (!is_true && text != "false" && text != "f" && text != "0") return "Invalid value string for bool-type attribute";
  flag = is_true;
  return {};
}

std::string parse_bound(std::string_view text, float& bound) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return "Invalid value string for float-type attribute";
  bound = static_cast<float>(number);
  return {};
}

MaybeTensor with_value(const Tensor& tensor) { return {tensor.dtype(), tensor.shape(), tensor}; }

}  // namespace

std::optional<DebugOp> DebugOp::parse(std::string_view text, std::string_view tensor_name, DType type, bool tolerant) {
  DebugOp op;
  const std::map<std::string, std::string> attrs = attrs_in_brackets(text);
  op.name_ = text.substr(0, text.find('('));
  if (op.name_ != "DebugIdentity" && op.name_ != "DebugNanCount" && op.name_ != "DebugNumericSummary") {
    if (tolerant) return {};
    fail<FailedPrecondition>(
        "Failed to create debug node {} for tensor {}: the debug ops are DebugIdentity, DebugNanCount and "
        "DebugNumericSummary",
        printable(op.name_), tensor_name);
  }
  if (op.name_ == "DebugNanCount" && type == DType::boolean) {
    if (tolerant) return {};
    fail<FailedPrecondition>("Failed to find kernel definition for debug op {} on watched tensor {}, which is bool",
                             op.name_, tensor_name);
  }
  for (const auto& [key, value] : attrs) {
    const std::string problem = op.set_attr(key, value);
    if (!problem.empty() && !tolerant) fail<FailedPrecondition>("{}: {} in {}", problem, quote(key), quote(text));
  }
  return op;
}

std::string DebugOp::set_attr(const std::string& key, const std::string& value) {
  bool gated_grpc = false;  // It has no effect on files.
  if (key == "gated_grpc") return parse_flag(value, gated_grpc);
  if (name_ == "DebugNumericSummary") {
    if (key == "mute_if_healthy") return parse_flag(value, mute_if_healthy_);
    if (key == "lower_bound") return parse_bound(value, lower_bound_);
    if (key == "upper_bound") return parse_bound(value, upper_bound_);
  }
  return "1 attribute key(s) were not valid for debug node";
}

std::optional<MaybeTensor> DebugOp::apply(const MaybeTensor& input) const {
  if (name_ == "DebugIdentity") return input;
  if (name_ == "DebugNumericSummary") return summarize(input);
  std::int64_t found = 0;
  for (std::int64_t i = 0; input.value && i < input.value->size(); ++i) {
    found += std::isnan(element_as_double(*input.value, i)) ? 1 : 0;
  }
  return with_value(Tensor::from<std::int64_t>({found}, {1}));
}

std::optional<MaybeTensor> DebugOp::summarize(const MaybeTensor& input) const {
  const Tensor tensor = input.value.value_or(Tensor());
  std::vector<double> summary(first_extent);
  summary[minimum] = std::numeric_limits<double>::infinity();
  summary[maximum] = -summary[minimum];
  double finite = 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const double x = element_as_double(tensor, i);
    const Summary by_sign = x < 0 ? negative : x > 0 ? positive : zero;
    const Summary by_bounds = x <= lower_bound_ ? too_low : x >= upper_bound_ ? too_high : by_sign;
    ++summary[std::isnan(x) ? nans : std::isfinite(x) ? by_bounds : x < 0 ? too_low : too_high];
    if (!std::isfinite(x)) continue;
    ++finite;
    summary[minimum] = std::min(summary[minimum], x);
    summary[maximum] = std::max(summary[maximum], x);
    summary[mean] += x;
  }
  if (mute_if_healthy_ && summary[nans] + summary[too_low] + summary[too_high] == 0) return {};
  summary[mean] /= finite;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const double x = element_as_double(tensor, i);
    if (std::isfinite(x)) summary[variance] += (x - summary[mean]) * (x - summary[mean]);
  }
  summary[variance] /= finite;
  if (finite == 0) summary[mean] = summary[variance] = std::numeric_limits<double>::quiet_NaN();
  summary[initialized] = input.value ? 1 : 0;
  summary[count] = static_cast<double>(tensor.size());
  summary[dtype] = to_proto(input.dtype);
  summary[rank] = input.shape.rank();
  summary.insert(summary.end(), input.shape.begin(), input.shape.end());
  return with_value(Tensor::from(summary, {summary.size()}));
}

}  // namespace symgrad::detail
