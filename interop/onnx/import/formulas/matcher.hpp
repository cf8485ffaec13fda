// Pattern matching on the nodes that compute an imported value.
#pragma once

#include "../known_values.hpp"

namespace symgrad::detail::onnx_import {

/// A value as a number times other values.
struct Product {
  double coefficient = 1;
  Outputs factors = {};
};

/// A matched formula: its value, computed by one fused op, and that op's operands.
struct Formula {
  Output value;
  Outputs operands;
};

class Matcher {
 public:
  explicit Matcher(KnownValues& known) : known_(known) {}

  KnownValues& known() const { return known_; }
  /// The node of type `op` that computes `value`, looking through Identity nodes.
  std::optional<Node> producer(const Output& value, std::string_view op) const;
  /// The inputs of that node, or none.
  Outputs operands(const Output& value, std::string_view op) const;
  /// The value of a constant float of one element.
  std::optional<double> number(const Output& value) const;
  bool is_number(const Output& value, double wanted) const;
  /// Splits `value` into factors, through up to `depth` levels of products and divisions by constants. The factor
  /// `whole` is not split.
  Product product(const Output& value, int depth, const Output& whole = {}) const;
  /// Splits one constant factor or divisor off `value`. The result has exactly one other factor.
  Product scaled(const Output& value) const;
  /// Matches the sum of a value and a constant, and returns those two.
  std::optional<std::pair<Output, double>> shifted(const Output& value) const;

 private:
  KnownValues& known_;
};

inline bool is_same(const Output& a, const Output& b) { return Handles::value(a) == Handles::value(b); }
/// True if the two differ by no more than the rounding of a few constants of that dtype.
bool is_about(double a, double b, DType dtype);

std::optional<Formula> match_activation(const Matcher& match, const Output& value);
std::optional<Formula> match_standardize(const Matcher& match, const Output& value);
std::optional<Formula> match_attention(const Matcher& match, const Output& value);

}  // namespace symgrad::detail::onnx_import
