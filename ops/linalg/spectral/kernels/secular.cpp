// The eigenvalues are the roots of the secular equation 1 + Σ z² / (pole - x). Each is found as an offset from the
// nearer of the two poles around it, so that its distances from all poles are accurate.
#include "secular.hpp"

#include <cmath>

#include "columns.hpp"

namespace symgrad::detail::spectral {
namespace {

void poles_from(const SecularProblem& problem, int64_t origin, double* poles) {
  const double* d = problem.d;
  const double own = d[origin];
  if (problem.is_squared) {
    for (int64_t j = 0; j < problem.order; ++j) poles[j] = (d[j] - own) * (d[j] + own);
  } else {
    for (int64_t j = 0; j < problem.order; ++j) poles[j] = d[j] - own;
  }
}

// The next iterate: the root of the model c - near / x + far / (other - x), fitted to the value and the slopes of
// `sums` at `x`. `other` is the pole on the root's other side, or 0 if there is none.
double root_of_model(const PoleSums& sums, double x, double other) {
  const double value = 1 + sums.below + sums.above;
  const double near_slope = x > 0 ? sums.below_slope : sums.above_slope;
  const double far_slope = x > 0 ? sums.above_slope : sums.below_slope;
  const double near = near_slope * x * x;
  const double c = value + near_slope * x - far_slope * (other - x);
  if (other == 0) return near / c;
  const double far = far_slope * (other - x) * (other - x);
  const double b = c * other + near + far;
  const double root = std::sqrt(std::abs(b * b - 4 * c * near * other));
  return b > 0 ? 2 * near * other / (b + root) : (b - root) / (2 * c);
}

// Finds the root between 0 and `x`, where `sums` were taken. If a step would leave the bracket, it bisects instead.
double find_offset(const SecularProblem& problem, const double* poles, double other, double x, PoleSums sums) {
  constexpr int most_steps = 200;
  double low = std::min(x, 0.0);
  double high = std::max(x, 0.0);
  for (int step = 0; step < most_steps; ++step) {
    const double value = 1 + sums.below + sums.above;
    if (std::abs(value) <= 2 * epsilon * (1 - sums.below + sums.above)) break;
    (value > 0 ? high : low) = x;
    const double next = root_of_model(sums, x, other);
    if (std::min(std::abs(next - x), high - low) <= 2 * epsilon * std::abs(x)) break;
    x = next > low && next < high ? next : (low + high) / 2;
    sums = vectorised().pole_sums(poles, problem.z, problem.order, x);
  }
  return x;
}

// Returns the root that is number `rank` in ascending order, and leaves pole - root for each pole in `deltas`.
double find_root(const SecularProblem& problem, int64_t rank, double* deltas) {
  const int64_t lower = problem.ascending[rank];
  const bool is_last = rank + 1 == problem.order;
  int64_t origin = lower;
  poles_from(problem, origin, deltas);
  double other = is_last ? 0 : deltas[problem.ascending[rank + 1]];
  double x = is_last ? vectorised().dot(problem.z, problem.z, problem.order) : other / 2;
  const PoleSums sums = vectorised().pole_sums(deltas, problem.z, problem.order, x);
  if (!is_last && 1 + sums.below + sums.above < 0) {
    origin = problem.ascending[rank + 1];
    poles_from(problem, origin, deltas);
    other = -other;
    x = -x;
  }
  x = find_offset(problem, deltas, other, x, sums);
  for (int64_t j = 0; j < problem.order; ++j) deltas[j] -= x;
  const double pole = problem.d[origin];
  return pole + (problem.is_squared ? x / (pole + std::sqrt(pole * pole + x)) : x);
}

}  // namespace

// As Gu and Eisenstat showed, the vectors are orthogonal if they are made from the z for which the computed roots are
// exact. Its squares are Π (root - pole) / Π (other pole - pole).
void solve_secular(const SecularProblem& problem, double* values, const Matrix& vectors, const Team& team,
                   Memory memory) {
  const int64_t n = problem.order;
  const int64_t parts = Team::parts_of_pass(16 * n * n);
  const Matrix products = memory.matrix(n, parts);
  const Matrix poles = memory.matrix(n, parts);
  team.share(parts, [&](int64_t part, const Team&) {
    std::fill_n(products.column(part), n, 1.0);
    for (int64_t rank = n * part / parts; rank < n * (part + 1) / parts; ++rank) {
      const int64_t i = problem.ascending[rank];
      values[i] = find_root(problem, rank, vectors.column(i));
      poles_from(problem, i, poles.column(part));
      poles(i, part) = -1;
      vectorised().multiply_by_ratios(products.column(part), vectors.column(i), poles.column(part), n);
    }
  });
  double* exact_z = products.data;
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t part = 1; part < parts; ++part) exact_z[j] *= products(j, part);
    exact_z[j] = std::copysign(std::sqrt(exact_z[j]), problem.z[j]);
  }
  team.share_columns(n, n, [&](int64_t first, int64_t count, const Team&) {
    for (int64_t i = first; i < first + count; ++i) vectorised().divide_into(vectors.column(i), exact_z, n);
  });
}

}  // namespace symgrad::detail::spectral
