// Truncated Taylor series in the two shapes of a distribution. A formula that is written for them gives its derivatives
// of any order.
#pragma once

#include <array>
#include <cmath>

namespace symgrad::detail::numeric {

/// How often something is differentiated with respect to each of two variables.
struct Orders {
  int a = 0;
  int b = 0;

  int coefficients() const { return (a + 1) * (b + 1); }
};

/// The capacity of the longest series, which keeps them off the heap.
inline constexpr int most_coefficients = 64;

/// A series with the coefficients of da^i db^j up to its orders. With a capacity of 1 or 2, the orders must fill it
/// exactly; it is then as fast as a plain or a dual number.
template <int Capacity>
class Taylor {
 public:
  Taylor(Orders orders, double value, double slope_a = 0, double slope_b = 0) : orders_(orders) {
    c_[0] = value;
    if (has(1, 0)) (*this)(1, 0) = slope_a;
    if (has(0, 1)) (*this)(0, 1) = slope_b;
  }

  Orders orders() const { return orders_; }
  bool has(int i, int j) const { return Capacity > 1 && i <= orders_.a && j <= orders_.b; }
  double& operator()(int i, int j) { return c_[Capacity <= 2 ? Capacity - 1 : i * columns() + j]; }
  double value() const { return c_[0]; }
  /// The derivative of the highest orders.
  double derivative() const {
    return c_[size() - 1] * (Capacity <= 2 ? 1 : std::tgamma(orders_.a + 1) * std::tgamma(orders_.b + 1));
  }
  /// True if adding this to `sum` would change none of its coefficients.
  bool is_negligible_beside(const Taylor& sum) const {
    for (int k = 0; k < size(); ++k) {
      if (std::abs(c_[k]) > 0x1p-55 * std::abs(sum.c_[k])) return false;
    }
    return true;
  }

  friend Taylor operator+(Taylor x, double y) {
    x.c_[0] += y;
    return x;
  }
  friend Taylor operator*(Taylor x, double y) {
    for (int k = 0; k < x.size(); ++k) x.c_[k] *= y;
    return x;
  }
  friend Taylor operator+(Taylor x, const Taylor& y) {
    for (int k = 0; k < x.size(); ++k) x.c_[k] += y.c_[k];
    return x;
  }
  friend Taylor operator*(Taylor x, const Taylor& y) {
    for (int k = x.size() - 1; k >= 0; --k) x.c_[k] = x.c_[k] * y.c_[0] + lower_products(x, y, k);
    return x;
  }
  friend Taylor operator/(Taylor x, const Taylor& y) {
    for (int k = 0; k < x.size(); ++k) x.c_[k] = (x.c_[k] - lower_products(x, y, k)) / y.c_[0];
    return x;
  }
  // Multiplying each coefficient by its total degree is a derivation D, so D(e^x) = e^x D(x) gives a recurrence.
  friend Taylor exp(Taylor x) {
    Taylor power(x.orders_, x.c_[0] == 0 ? 1 : std::exp(x.c_[0]));
    for (int k = 1; k < x.size(); ++k) {
      x.c_[k] *= x.degree(k);
      power.c_[k] = lower_products(power, x, k) / x.degree(k);
    }
    return power;
  }

 private:
  int size() const { return Capacity <= 2 ? Capacity : orders_.coefficients(); }
  int columns() const { return Capacity <= 2 ? 1 : orders_.b + 1; }
  int degree(int k) const { return k / columns() + k % columns(); }

  // Coefficient k of x y, without the term that has coefficient k of x.
  static double lower_products(const Taylor& x, const Taylor& y, int k) {
    if constexpr (Capacity <= 2) return k == 0 ? -0.0 : x.c_[0] * y.c_[k];
    double sum = 0;
    for (int row = 0; row <= k; row += x.columns()) {
      for (int m = row; m <= row + k % x.columns() && m < k; ++m) sum += x.c_[m] * y.c_[k - m];
    }
    return sum;
  }

  Orders orders_;
  std::array<double, Capacity> c_ = {};
};

/// Calls `function` with the constant 1, as the shortest kind of series that has those orders.
double with_taylor(Orders orders, const auto& function) {
  if (orders.coefficients() == 1) return function(Taylor<1>(orders, 1));
  if (orders.coefficients() == 2) return function(Taylor<2>(orders, 1));
  return function(Taylor<most_coefficients>(orders, 1));
}

}  // namespace symgrad::detail::numeric
