// Scaling and squaring, with Padé's approximant of degree 7. The scale depends only on the matrix, part 0 of the jet,
// so the accuracy of a derivative does not depend on the norm of its direction.
//
// The usual weakness of the method is that a small eigenvalue, scaled with the large ones, is rounded away in 1 + x.
// Here the 1 of each diagonal element is kept apart through the squarings, for as long as that element is near it.
#include "exponential.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include "columns.hpp"

namespace symgrad::detail::spectral {
namespace {

// Up to this norm the error of the approximant is under the rounding of a double. Each order of derivative needs a
// smaller one.
constexpr double most_pade_norm = 0.95;
constexpr double norm_factor_per_derivative = 0.75;

int order_of_part(int64_t part) { return std::popcount(static_cast<std::uint64_t>(part)); }

// Adds to one part of the product a b all its terms except the one with `a[0]`.
void add_mixed_terms(const Matrix& c, const Jet& a, const Jet& b, int64_t part, const Team& team) {
  for (int64_t own = part; own > 0; own = (own - 1) & part)
    team.multiply(c, a[own], b[part ^ own], {.accumulates = true});
}

void multiply_jets(const Jet& c, const Jet& a, const Jet& b, const Team& team) {
  team.multiply<double>({c.data, c.order, c.order * c.parts}, a[0], {b.data, b.order, b.order * b.parts});
  for (int64_t part = 1; part < c.parts; ++part) add_mixed_terms(c[part], a, b, part, team);
}

// Recursive block Gauss-Jordan inversion. The matrix is within 0.61 of the identity in norm, so it needs no pivoting.
void invert_dominant(const Matrix& a, const Team& team, Memory memory) {
  const int64_t n = a.rows;
  if (n <= 8) {
    for (int64_t k = 0; k < n; ++k) {
      const double reciprocal = 1 / std::exchange(a(k, k), 1);
      for (int64_t i = 0; i < n; ++i) a(i, k) *= reciprocal;
      for (int64_t j = 0; j < n; ++j) {
        if (j == k) continue;
        const double factor = std::exchange(a(k, j), 0);
        for (int64_t i = 0; i < n; ++i) a(i, j) -= factor * a(i, k);
      }
    }
    return;
  }
  const int64_t half = n / 2;
  const Matrix first = a.block(0, 0, half, half);
  const Matrix above = a.block(0, half, half, n - half);
  const Matrix below = a.block(half, 0, n - half, half);
  const Matrix second = a.from(half, half);
  const auto negated_product = [&](const Matrix& left, const Matrix& right) {
    const Matrix product = memory.matrix(left.rows, right.columns);
    team.multiply(product, left, right);
    vectorised().scale(product.data, product.data, product.rows * product.columns, -1);
    return product;
  };
  invert_dominant(first, team, memory);
  const Matrix right = negated_product(first, above);
  const Matrix left = negated_product(below, first);
  team.multiply(second, below, right, {.accumulates = true});
  invert_dominant(second, team, memory);
  team.multiply(above, right, second);
  team.multiply(below, second, left);
  team.multiply(first, above, left, {.accumulates = true});
}

// How often the matrix must be halved, or -1 if it is not finite.
int count_squarings(const Jet& a) {
  constexpr double headroom = 0x1p-32;  // Scales the column sums, so that they cannot overflow.
  double norm = 0;
  for (int64_t j = 0; j < a.order; ++j) {
    double sum = 0;
    for (int64_t i = 0; i < a.order; ++i) sum += headroom * std::abs(a[0](i, j));
    if (!std::isfinite(sum)) return -1;
    norm = std::max(norm, sum);
  }
  double limit = headroom * most_pade_norm;
  for (int64_t parts = a.parts; parts > 1; parts /= 2) limit *= norm_factor_per_derivative;
  int count = 0;
  for (; norm > limit; norm /= 2) ++count;
  return count;
}

// Replaces `a` with exp(a) - I, which is (V - U)⁻¹ 2 U for the even terms V and the odd terms U of the numerator.
void approximate(const Jet& a, const Team& team, Memory memory) {
  const int64_t size = a.size();
  const Matrix powers = memory.matrix(size, 3);
  const auto jet_at = [&](double* data) { return Jet{data, a.order, a.parts}; };
  const auto power = [&](int column) { return jet_at(powers.column(column)); };
  multiply_jets(power(0), a, a, team);
  multiply_jets(power(1), power(0), power(0), team);
  multiply_jets(power(2), power(0), power(1), team);
  const auto pade_half_sum = [&](int first, double factor) {
    const Jet sum = jet_at(memory.take(size));
    const double weights[] = {factor * pade[first + 2], factor * pade[first + 4], factor * pade[first + 6]};
    std::fill_n(sum.data, size, 0.0);
    vectorised().add_columns(powers, weights, sum.data);
    for (int64_t i = 0; i < a.order; ++i) sum[0](i, i) += factor * pade[first];
    return sum;
  };
  const Jet minus_denominator = pade_half_sum(0, -1);
  const Jet twice_odd = power(0);
  multiply_jets(twice_odd, a, pade_half_sum(1, 2), team);
  const double half = 0.5;
  vectorised().add_columns({twice_odd.data, size, 1}, &half, minus_denominator.data);
  const Matrix inverse = minus_denominator[0];
  vectorised().scale(inverse.data, inverse.data, a.order * a.order, -1);
  invert_dominant(inverse, team, Memory(powers.column(1), 2 * size));
  for (int64_t part = 0; part < a.parts; ++part) {
    add_mixed_terms(twice_odd[part], minus_denominator, a, part, team);
    team.multiply(a[part], inverse, twice_odd[part]);
  }
}

}  // namespace

// The derivative parts are not scaled down with the matrix, since they could underflow. Each squaring halves them
// instead.
bool exponentiate(const Jet& a, const Team& team, Memory memory) {
  const int64_t n = a.order;
  const int squarings = count_squarings(a);
  if (squarings < 0) return false;
  for (int left = squarings; left > 0; left -= 1000)
    vectorised().scale(a.data, a.data, n * n, std::ldexp(1.0, -std::min(left, 1000)));
  approximate(a, team, memory);
  // The exponential is y + diag(ones), whose square is y² + diag(ones) y + y diag(ones) + diag(ones).
  double* ones = memory.take(n);
  std::fill_n(ones, n, 1.0);
  const Jet square = {memory.take(a.size()), n, a.parts};
  for (int step = 0; step < squarings; ++step) {
    for (int64_t i = 0; i < n; ++i) {
      if (a[0](i, i) < -0.5) a[0](i, i) += std::exchange(ones[i], 0);
    }
    multiply_jets(square, a, a, team);
    for (int64_t part = 0; part < a.parts; ++part)
      vectorised().finish_square(a[part], square[part], ones, 1.0 / static_cast<double>(1 << order_of_part(part)));
  }
  for (int64_t i = 0; i < n; ++i) a[0](i, i) += ones[i];
  return true;
}

}  // namespace symgrad::detail::spectral
