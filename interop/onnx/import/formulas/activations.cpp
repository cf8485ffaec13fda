#include "../../../../ops/nn/activations.hpp"

#include <numbers>

#include "matcher.hpp"

namespace symgrad::detail::onnx_import {
namespace {

constexpr int most_products = 3;

// x, if `argument` is x / √2.
std::optional<Output> erf_operand(const Matcher& match, const Output& argument) {
  const Product found = match.scaled(argument);
  return is_about(found.coefficient, 1 / std::numbers::sqrt2, argument.dtype()) ? std::optional(found.factors[0])
                                                                                : std::nullopt;
}

bool is_cubic_term(const Matcher& match, const Output& term, const Output& x) {
  const Product found = match.product(term, most_products, x);
  if (!is_about(found.coefficient, 0.044715, x.dtype())) return false;
  const auto is_x = [&](const Output& factor) { return is_same(factor, x); };
  if (found.factors.size() != 1) return found.factors.size() == 3 && std::ranges::all_of(found.factors, is_x);
  const Outputs power = match.operands(found.factors[0], "Pow");
  return !power.empty() && is_x(power[0]) && match.is_number(power[1], 3);
}

// x, if `argument` is √(2/π) (x + 0.044715 x³).
std::optional<Output> tanh_operand(const Matcher& match, const Output& argument) {
  const Product found = match.scaled(argument);
  if (!is_about(found.coefficient, std::numbers::sqrt2 * std::numbers::inv_sqrtpi, argument.dtype())) return {};
  const Outputs terms = match.operands(found.factors[0], "AddV2");
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (is_cubic_term(match, terms[1 - i], terms[i])) return terms[i];
  }
  return {};
}

/// A factor that makes an activation when it is multiplied by `coefficient * x`.
struct Gate {
  Output x;
  double coefficient;
  Output (*activation)(Input);
};

std::optional<Gate> as_gate(const Matcher& match, const Output& factor) {
  if (const Outputs logistic = match.operands(factor, "Sigmoid"); !logistic.empty()) return Gate{logistic[0], 1, silu};
  const auto sum = match.shifted(factor);
  if (!sum || sum->second != 1) return {};
  if (const Outputs argument = match.operands(sum->first, "Erf"); !argument.empty()) {
    if (const std::optional<Output> x = erf_operand(match, argument[0])) return Gate{*x, 0.5, gelu_erf};
  }
  if (const Outputs argument = match.operands(sum->first, "Tanh"); !argument.empty()) {
    if (const std::optional<Output> x = tanh_operand(match, argument[0])) return Gate{*x, 0.5, gelu};
  }
  return {};
}

}  // namespace

std::optional<Formula> match_activation(const Matcher& match, const Output& value) {
  const std::string_view op = value.node().op_type();
  if (op != "Mul" && op != "RealDiv") return {};
  for (const Output& factor : match.product(value, most_products).factors) {
    const std::optional<Gate> gate = as_gate(match, factor);
    if (!gate) continue;
    const Product whole = match.product(value, most_products, gate->x);
    if (whole.coefficient != gate->coefficient || whole.factors.size() != 2) continue;
    const int first = is_same(whole.factors[0], factor) ? 0 : 1;
    if (is_same(whole.factors[first], factor) && is_same(whole.factors[1 - first], gate->x))
      return Formula{gate->activation(gate->x), {gate->x}};
  }
  return {};
}

}  // namespace symgrad::detail::onnx_import
