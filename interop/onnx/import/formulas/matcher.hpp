// Looks at how an imported value was computed.
#pragma once

#include "../known_values.hpp"

namespace symgrad::detail::onnx_import {

/// A value as a number times other values.
struct Product {
  double coefficient = 1;
  Outputs factors = {};
};

/// A formula's value from one op, and the values that this reads.
struct Formula {
  Output value;
  Outputs operands;
};

class Matcher {
 public:
  explicit Matcher(KnownValues& known) : known_(known) {}

  KnownValues& known() const { return known_; }
  /// The node of this op that computes `value`, which may have passed through Identity nodes since.
  std::optional<Node> maker(const Output& value, std::string_view op) const;
  /// The inputs of that node, or none.
  Outputs operands(const Output& value, std::string_view op) const;
  /// For a float of one element that is known.
  std::optional<double> number(const Output& value) const;
  bool is_number(const Output& value, double wanted) const;
  /// Follows up to `depth` products, and quotients by numbers. It does not look into `whole`.
  Product product(const Output& value, int depth, const Output& whole = {}) const;
  /// A product with one factor: `value` without one multiplication or division by a number, if it has one.
  Product scaled(const Output& value) const;
  /// For the sum of a value and a number, those two.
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
