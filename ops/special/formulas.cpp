#include "formulas.hpp"

#include <functional>
#include <numbers>
#include <utility>
#include <vector>

#include "special.hpp"

namespace symgrad::detail {
namespace {

// The sum of `count` terms, of which the first is 1, and term k is the one before it times ratio(k) x.
Output power_series(const Output& x, int count, const std::function<double(int k)>& ratio) {
  Output sum = 1 + ratio(count - 1) * x;
  for (int k = count - 2; k > 0; --k) sum = 1 + ratio(k) * x * sum;
  return sum;
}

double choose(int n, int k) { return k == 0 ? 1 : choose(n - 1, k - 1) * n / k; }

// A derivative of e^f divided by e^f, from the derivatives of f by Leibniz's rule. The orders are not both 0.
Output exponential_factor(numeric::Orders orders, const std::function<Output(int i, int j)>& derivative_of_f) {
  std::vector<Outputs> of_f(orders.a + 1, Outputs(orders.b + 1));
  std::vector<Outputs> factors = of_f;
  for (int i = 0; i <= orders.a; ++i) {
    for (int j = i == 0 ? 1 : 0; j <= orders.b; ++j) {
      factors[i][j] = of_f[i][j] = derivative_of_f(i, j);
      // Differentiating e^f once gives f' e^f. Leibniz's rule distributes the remaining derivatives over that product.
      const int shared_i = i > 0 ? i - 1 : 0;
      const int shared_j = i > 0 ? j : j - 1;
      for (int k = 0; k <= shared_i; ++k) {
        for (int l = k == 0 ? 1 : 0; l <= shared_j; ++l)
          factors[i][j] += choose(shared_i, k) * choose(shared_j, l) * factors[k][l] * of_f[i - k][j - l];
      }
    }
  }
  return factors.back().back();
}

}  // namespace

double normal_tail_start(DType dtype) { return dtype == DType::float32 ? 4 : 12; }

// Laplace's continued fraction.
Output far_normal_gap(const Output& x) {
  const Output size = maximum(-x, normal_tail_start(x.dtype()));
  Output bottom = size;
  for (int n = 13; n > 1; --n) bottom = size + n / bottom;
  return 1 / bottom;
}

// The moment is the mean of u^n e^(-size u), with u = 1 - cos(θ), over θ from 0 to π. It is computed by Kummer's series
// near 0, by an asymptotic series for large sizes, and by a recurrence in n between them.
Output bessel_moment(int n, const Output& size, Output (*first)(const Output& size)) {
  const double near_end = 2;
  const double far_start = size.dtype() == DType::float32 ? 14 : 30;
  const int terms = size.dtype() == DType::float32 ? 20 : 32;

  const Output small = minimum(size, near_end);
  const Output kummer = power_series(small, terms, [n](int k) { return (2. * k - 1) / (k * (n + k)); });
  const Output near = choose(2 * n, n) / std::pow(2, n) * exp(-2 * small) * kummer;

  const Output inverse = 1 / maximum(size, far_start);
  const Output series = power_series(inverse, terms, [n](int k) { return (k - 0.5) * (n + k - 0.5) / (2 * k); });
  const double far_scale = std::tgamma(n + 0.5) / (std::numbers::pi * std::numbers::sqrt2);
  Output far = far_scale * sqrt(inverse) * series;
  for (int k = 0; k < n; ++k) far *= inverse;

  const Output middle = clip_by_value(size, near_end, far_start);
  Output before = bessel_i0e(middle);
  Output moment = first(middle);
  for (int k = 1; k < n; ++k) before = std::exchange(moment, 2 * moment + (k * moment - (2 * k - 1) * before) / middle);
  return where(size < near_end, near, where(size > far_start, far, moment));
}

Output polygamma_rise(Input order, Input x, Input step) { return map_of("PolygammaDifference", order, x, step); }

Output gamma_density_factor(int order, const Output& a, const Output& log_x) {
  return exponential_factor({order, 0},
                            [&](int i, int /*j*/) { return i == 1 ? log_x - digamma(a) : -polygamma(i - 1, a); });
}

Output beta_density_factor(numeric::Orders orders, const Output& a, const Output& b, const Output& log_x,
                           const Output& log_y) {
  return exponential_factor(orders, [&](int i, int j) {
    if (i > 0 && j > 0) return polygamma(i + j - 1, a + b);
    const Output rise = i > 0 ? polygamma_rise(i - 1, a, b) : polygamma_rise(j - 1, b, a);
    return i + j > 1 ? rise : rise + (i > 0 ? log_x : log_y);
  });
}

}  // namespace symgrad::detail
