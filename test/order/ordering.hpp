// The order that sort and searchsorted promise, and values that test it.
#pragma once

#include "support/evaluation.hpp"

namespace symgrad::test {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double no_number = std::numeric_limits<double>::quiet_NaN();

inline bool comes_before(double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

/// Values of that dtype with many ties and, for floats, both zeros, both infinities and NaNs of both signs.
inline Doubles awkward_values(std::mt19937& random, DType dtype, std::size_t count) {
  const Doubles special = {0.0, -0.0, infinity, -infinity, no_number, -no_number, 0x1p-100, -0x1p100};
  const bool is_signed = dtype != DType::uint8 && dtype != DType::boolean;
  Doubles values(count);
  for (double& value : values) {
    value = static_cast<double>(random() % (dtype == DType::boolean ? 2 : 200)) - (is_signed ? 100 : 0);
    if (is_float(dtype)) value = random() % 4 == 0 ? special[random() % special.size()] : value / 8;
  }
  return values;
}

/// Text that tells the zeros apart, and in which all NaNs are equal.
inline std::string spelled(const Doubles& values) {
  std::string text;
  for (const double value : values) text += std::isnan(value) ? "nan " : fmt::format("{} ", value);
  return text;
}

/// The result with the passes, without them, and after a round trip through a GraphDef.
inline std::vector<Doubles> in_every_way(const Output& result) {
  return {Evaluation::run(result), Evaluation::run(result, false), Evaluation::run_exported(result)};
}

}  // namespace symgrad::test
