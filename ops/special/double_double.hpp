// Numbers of about 32 digits, for the few places where a function passes through 0 as a difference of larger terms.
#pragma once

#include <cmath>
#include <numbers>

namespace symgrad::detail::numeric {

/// A double and its rounding error, whose exact sum is the number. It must be finite.
struct DoubleDouble {
  double high;
  double low;

  DoubleDouble(double rounded = 0, double lost = 0) : high(rounded), low(lost) {}
  explicit operator double() const { return high; }

  static DoubleDouble sum(double x, double y) {
    const double rounded = x + y;
    const double kept_of_y = rounded - x;
    return {rounded, (x - (rounded - kept_of_y)) + (y - kept_of_y)};
  }

  friend DoubleDouble operator+(DoubleDouble x, DoubleDouble y) {
    const DoubleDouble highs = sum(x.high, y.high);
    return sum(highs.high, highs.low + (x.low + y.low));
  }
  friend DoubleDouble operator-(DoubleDouble x, DoubleDouble y) { return x + DoubleDouble(-y.high, -y.low); }
  friend DoubleDouble operator*(DoubleDouble x, DoubleDouble y) {
    const double rounded = x.high * y.high;
    return sum(rounded, std::fma(x.high, y.high, -rounded) + (x.high * y.low + x.low * y.high));
  }
  friend DoubleDouble operator/(DoubleDouble x, DoubleDouble y) {
    const double rounded = x.high / y.high;
    return sum(rounded, (x - y * rounded).high / y.high);
  }

  friend DoubleDouble log1p(DoubleDouble x) { return std::abs(x.high) < 0.25 ? log_near_one(x) : log(x + 1); }
  friend DoubleDouble log(DoubleDouble x) {
    const DoubleDouble ln2(std::numbers::ln2, 0x1.abc9e3b39803fp-56);
    const int exponent = static_cast<int>(std::lround(std::log2(x.high)));
    const DoubleDouble near_one(std::ldexp(x.high, -exponent), std::ldexp(x.low, -exponent));
    return ln2 * exponent + log_near_one(near_one - 1);
  }

 private:
  // log(1 + x) = 2 atanh(s), with s = x / (2 + x).
  static DoubleDouble log_near_one(DoubleDouble x) {
    const DoubleDouble s = x / (x + 2);
    DoubleDouble series;
    for (int odd = 41; odd > 0; odd -= 2) series = series * s * s + DoubleDouble(2) / odd;
    return series * s;
  }
};

}  // namespace symgrad::detail::numeric
