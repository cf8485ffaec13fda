#include "summary.hpp"

#include <cmath>
#include <limits>

#include "state_value.hpp"

namespace symgrad::detail {
namespace {

template <class Visit>
void for_each_number(const StateValue& value, const Visit& visit) {
  std::vector<double> numbers;
  for_each_piece(value, [&](const Piece& piece) {
    to_doubles(piece, value.dtype, numbers);
    for (const double number : numbers) visit(number);
  });
}

}  // namespace

Summary summarize(const StateValue& value, int bins) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  Summary s = {infinity, -infinity, nan, nan};
  for_each_number(value, [&](double x) {
    if (!std::isfinite(x)) {
      ++(std::isnan(x) ? s.nans : s.infinities);
      return;
    }
    s.zeros += x == 0 ? 1 : 0;
    s.minimum = std::min(s.minimum, x);
    s.maximum = std::max(s.maximum, x);
  });
  const std::int64_t finite = value.shape.elements() - s.nans - s.infinities;
  if (finite == 0) {
    s.minimum = s.maximum = nan;
    return s;
  }
  if (s.minimum == s.maximum) {
    s.mean = s.minimum;
    s.norm = std::abs(s.minimum) * std::sqrt(finite);
    s.histogram = {finite};
    return s;
  }

  // Scaled by the largest magnitude, neither the sums nor the range can overflow.
  const double unit = std::max(-s.minimum, s.maximum);
  const double low = s.minimum / unit;
  const double bins_per_unit = bins / std::max(s.maximum / unit - low, std::numeric_limits<double>::epsilon());
  double sum = 0;
  double squares = 0;
  s.histogram.resize(bins);
  for_each_number(value, [&](double x) {
    if (!std::isfinite(x)) return;
    const double scaled = x / unit;
    sum += scaled;
    squares += scaled * scaled;
    ++s.histogram[std::min(static_cast<int>((scaled - low) * bins_per_unit), bins - 1)];
  });
  s.mean = sum / static_cast<double>(finite) * unit;
  s.norm = std::sqrt(squares) * unit;
  return s;
}

}  // namespace symgrad::detail
