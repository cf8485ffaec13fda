#include "matcher.hpp"

#include <cmath>

#include "formulas.hpp"

namespace symgrad::detail::onnx_import {
namespace {

constexpr int most_identities = 8;  // The longest chain of Identity nodes that is followed.

}  // namespace

std::optional<Node> Matcher::producer(const Output& value, std::string_view op) const {
  NodeData* node = Handles::value(value).node;
  for (int step = 0; step < most_identities && known_.is_imported(*node); ++step, node = node->inputs[0].node) {
    if (node->op->name == op) return Handles::wrap(Handles::graph(value), *node);
    if (node->op->name != "Identity") break;
  }
  return {};
}

Outputs Matcher::operands(const Output& value, std::string_view op) const {
  const std::optional<Node> node = producer(value, op);
  return node ? node->inputs() : Outputs();
}

std::optional<double> Matcher::number(const Output& value) const {
  if (!is_float(value.dtype()) || value.shape().elements() != 1) return {};
  const std::optional<Tensor> tensor = known_.peek(value);
  return tensor ? std::optional(element_as_double(*tensor, 0)) : std::nullopt;
}

bool Matcher::is_number(const Output& value, double wanted) const {
  const std::optional<double> found = number(value);
  return found && is_about(*found, wanted, value.dtype());
}

Product Matcher::product(const Output& value, int depth, const Output& whole) const {
  if (!Handles::is_empty(whole) && is_same(value, whole)) return {1, {value}};
  if (const std::optional<double> constant = number(value)) return {*constant};
  if (const Outputs both = operands(value, "Mul"); depth > 0 && !both.empty()) {
    Product left = product(both[0], depth - 1, whole);
    const Product right = product(both[1], depth - 1, whole);
    left.factors.insert(left.factors.end(), right.factors.begin(), right.factors.end());
    return {left.coefficient * right.coefficient, left.factors};
  }
  const Outputs both = operands(value, "RealDiv");
  const std::optional<double> divisor = depth > 0 && !both.empty() ? number(both[1]) : std::nullopt;
  if (!divisor) return {1, {value}};
  const Product dividend = product(both[0], depth - 1, whole);
  return {dividend.coefficient / *divisor, dividend.factors};
}

Product Matcher::scaled(const Output& value) const {
  const Product found = product(value, 1);
  return found.factors.size() == 1 ? found : Product{1, {value}};
}

std::optional<std::pair<Output, double>> Matcher::shifted(const Output& value) const {
  const Outputs terms = operands(value, "AddV2");
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (const std::optional<double> shift = number(terms[1 - i])) return std::pair(terms[i], *shift);
  }
  return {};
}

bool is_about(double a, double b, DType dtype) {
  return a == b || std::abs(a - b) <= (dtype == DType::float32 ? 3e-7 : 1e-15) * std::abs(b);
}

Output as_one_op(const Output& value, KnownValues& known) {
  if (!is_float(value.dtype()) || value.node().op_type() == "Identity") return value;
  const Matcher match(known);
  for (const auto find : {match_activation, match_standardize, match_attention}) {
    const std::optional<Formula> formula = find(match, value);
    if (!formula || !(type_of(formula->value).shape == type_of(value).shape)) continue;
    if (known.bypass(value, formula->operands)) return formula->value;
  }
  return value;
}

}  // namespace symgrad::detail::onnx_import
