// The problems that problems.py gives to CasADi: templates on the type of a scalar.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "problems.hpp"

namespace derivatives {
namespace {

// The determinant of these columns in the last rows of the matrix `a` of order `n`. Equal minors are traced again.
template <class Real>
Real minor_of(const std::vector<Real>& a, int n, const std::vector<int>& columns) {
  const int count = static_cast<int>(columns.size());
  const int row = (n - count) * n;
  if (count == 1) return a[row + columns[0]];
  Real sum{};
  for (int i = 0; i < count; ++i) {
    std::vector<int> others = columns;
    others.erase(others.begin() + i);
    sum += (i % 2 == 0 ? 1.0 : -1.0) * a[row + columns[i]] * minor_of(a, n, others);
  }
  return sum;
}

template <class Real>
std::vector<Real> minors(const std::vector<Real>& a) {
  const int n = static_cast<int>(std::lround(std::sqrt(a.size())));
  std::vector<int> columns(n);
  std::iota(columns.begin(), columns.end(), 0);
  return {minor_of(a, n, columns)};
}

// The rates and the accelerations of a chain of unit masses, from its angles and their rates.
template <class Real>
std::vector<Real> pendulum_slope(const std::vector<Real>& s) {
  const int n = static_cast<int>(s.size()) / 2;
  std::vector<std::vector<Real>> m(n);
  std::vector<Real> f;
  for (int i = 0; i < n; ++i) {
    f.push_back(-9.81 * (n - i) * sin(s[i]));
    for (int j = 0; j < n; ++j) {
      const double masses = n - std::max(i, j);
      m[i].push_back(masses * cos(s[i] - s[j]));
      f[i] -= masses * sin(s[i] - s[j]) * s[n + j] * s[n + j];
    }
  }
  for (int k = 0; k < n; ++k) {
    for (int i = k + 1; i < n; ++i) {
      const Real factor = m[i][k] / m[k][k];
      for (int j = 0; j < n; ++j) m[i][j] -= factor * m[k][j];
      f[i] -= factor * f[k];
    }
  }
  for (int i = n - 1; i >= 0; --i) {
    for (int j = i + 1; j < n; ++j) f[i] -= m[i][j] * f[j];
    f[i] /= m[i][i];
  }
  f.insert(f.begin(), s.begin() + n, s.end());
  return f;
}

// One Runge-Kutta step.
template <class Real>
std::vector<Real> pendulum(const std::vector<Real>& state) {
  const double h = 0.01;
  const auto slope_after = [&](double time, const std::vector<Real>& rates) {
    std::vector<Real> moved = state;
    for (std::size_t i = 0; i < state.size(); ++i) moved[i] += time * rates[i];
    return pendulum_slope(moved);
  };
  const std::vector<Real> a = pendulum_slope(state);
  const std::vector<Real> b = slope_after(h / 2, a);
  const std::vector<Real> c = slope_after(h / 2, b);
  const std::vector<Real> e = slope_after(h, c);
  std::vector<Real> next = state;
  for (std::size_t i = 0; i < state.size(); ++i) next[i] += h / 6 * (a[i] + 2 * b[i] + 2 * c[i] + e[i]);
  return next;
}

// The function's results for the elements of the one input, as a vector, and its Jacobian.
Problem with_jacobian(std::vector<sg::Real> (*function)(const std::vector<sg::Real>&)) {
  const auto results = [=](const sg::Outputs& in) {
    const sg::Output y = sg::from_reals(in[0].graph(), function(sg::to_reals(in[0])));
    return sg::Outputs{y, sg::jacobian(y, in[0])};
  };
  return {{"x"}, results};
}

}  // namespace

Problems scalar_problems() {
  return {{"minors", with_jacobian(minors<sg::Real>)}, {"pendulum", with_jacobian(pendulum<sg::Real>)}};
}

}  // namespace derivatives
