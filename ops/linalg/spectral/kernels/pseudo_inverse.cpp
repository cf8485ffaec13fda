// Factors a = Q R, with the columns scaled to unit norm. If R has full rank, the pseudo-inverse is R⁻¹ Qᵀ. The singular
// values are computed only if a bound on the condition number leaves the rank in doubt.
#include "pseudo_inverse.hpp"

#include <cmath>

#include "columns.hpp"
#include "decompose.hpp"
#include "reflectors.hpp"

namespace symgrad::detail::spectral {
namespace {

// Recursive Householder QR. Leaves the reflectors in `q`, and R in `r`, which must start as zeros.
void triangularize(const Reflectors& q, const Matrix& r, const Team& team, Memory memory) {
  constexpr int64_t panel_columns = 16;
  const Matrix& a = q.vectors;
  if (a.columns <= panel_columns) {
    for (int64_t j = 0; j < a.columns; ++j) {
      std::copy_n(a.column(j), j, r.column(j));
      const Reflection reflection = make_reflector(&a(j, j), a.rows - j);
      q.taus[j] = reflection.tau;
      r(j, j) = reflection.beta;
      vectorised().reflect(a.from(j, j + 1), &a(j, j), reflection.tau);
    }
    return;
  }
  const int64_t half = round_up(a.columns / 2, panel_columns);
  const Reflectors first = {a.first_columns(half), q.taus};
  triangularize(first, r, team, memory);
  apply_reflectors(first, a.from(0, half), team, memory, {.transposes = true});
  r.block(0, half, half, a.columns - half).assign(a.from(0, half));
  triangularize({a.from(half, half), q.taus + half}, r.from(half, half), team, memory);
}

// Inverts the upper triangular `r` into `inverse`, which must start as zeros.
void invert_upper(const Matrix& r, const Matrix& inverse, const Team& team, Memory memory) {
  const int64_t n = r.rows;
  if (n <= 16) {
    for (int64_t j = 0; j < n; ++j) {
      vectorised().add_columns(inverse.block(0, 0, j, j), r.column(j), inverse.column(j));
      inverse(j, j) = -1;
      vectorised().scale(inverse.column(j), inverse.column(j), j + 1, -1 / r(j, j));
    }
    return;
  }
  const int64_t half = n / 2;
  invert_upper(r.block(0, 0, half, half), inverse.block(0, 0, half, half), team, memory);
  invert_upper(r.from(half, half), inverse.from(half, half), team, memory);
  const Matrix product = memory.matrix(half, n - half);
  team.multiply(product, inverse.block(0, 0, half, half), r.block(0, half, half, n - half));
  vectorised().scale(product.data, product.data, half * (n - half), -1);
  team.multiply(inverse.block(0, half, half, n - half), product, inverse.from(half, half));
}

int64_t count_above(const double* descending, int64_t count, double tolerance) {
  return std::count_if(descending, descending + count, [&](double value) { return value > tolerance * descending[0]; });
}

int64_t rank_of_triangle(const Matrix& r, const Matrix& inverse, double tolerance, const Team& team, Memory memory) {
  const int64_t n = r.rows;
  const double squared_condition = static_cast<double>(n) * vectorised().dot(inverse.data, inverse.data, n * n);
  if (squared_condition * tolerance * tolerance < 1) return n;
  const Matrix copy = memory.matrix(n, n);
  double* values = memory.take(n);
  copy.assign(r);
  return decompose_singular(copy, values, {}, {}, DType::float64, team, memory) ? count_above(values, n, tolerance)
                                                                                : -1;
}

// Makes `result` the transposed pseudo-inverse of `unit` times `r`, of at most that rank. Returns the rank.
int64_t invert_by_singular_values(const Matrix& r, double unit, int64_t rank, double tolerance, const Matrix& result,
                                  const Team& team, Memory memory) {
  const int64_t n = r.rows;
  double* values = memory.take(n);
  const Matrix u = memory.matrix(n, n);
  const Matrix v = memory.matrix(n, n);
  if (!decompose_singular(r, values, u, v, DType::float64, team, memory)) return -1;
  rank = std::min(rank, count_above(values, n, tolerance));
  for (int64_t j = 0; j < rank; ++j) vectorised().scale(v.column(j), v.column(j), n, 1 / values[j] / unit);
  team.multiply(result, u.first_columns(rank), v.first_columns(rank), {.transposes_b = true});
  return rank;
}

}  // namespace

int64_t pseudo_inverse_memory(int64_t rows, int64_t columns) {
  const int64_t for_rank = columns * (2 * columns + 1) + decomposition_memory(columns, columns, columns);
  return columns * (2 * columns + 3) + 8 * Memory::padding + std::max(reflectors_memory(rows, columns), for_rank);
}

int64_t pseudo_invert(const Matrix& a, const Matrix& result, double tolerance, const Team& team, Memory memory) {
  const int64_t n = a.columns;
  double* units = memory.take(n);
  double* lengths = memory.take(n);
  for (int64_t j = 0; j < n; ++j) {
    units[j] = normalize(a.column(j), a.rows);
    if (std::isnan(units[j])) return -1;
  }
  const Reflectors q = {a, memory.take(n)};
  const Matrix r = memory.matrix(n, n);
  const Matrix inverse = memory.matrix(n, n);
  for (const Matrix& zeros : {r, inverse, result}) zeros.fill(0);
  triangularize(q, r, team, memory);
  for (int64_t j = 0; j < n; ++j) {
    lengths[j] = std::sqrt(vectorised().dot(r.column(j), r.column(j), j + 1));
    if (lengths[j] > 0) vectorised().scale(r.column(j), r.column(j), j + 1, 1 / lengths[j]);
    if (lengths[j] == 0) units[j] = 0;
  }
  invert_upper(r, inverse, team, memory);
  int64_t rank = rank_of_triangle(r, inverse, tolerance, team, memory);
  if (rank == n) {
    for (int64_t j = 0; j < n; ++j) {
      const double factor = 1 / lengths[j] / units[j];
      for (int64_t i = j; i < n; ++i) result(i, j) = inverse(j, i) * factor;
    }
  } else if (rank >= 0) {
    // The minimum-norm solution depends on the scale of the columns, so undo their scaling.
    const double unit = normalize(units, n);
    for (int64_t j = 0; j < n; ++j) vectorised().scale(r.column(j), r.column(j), n, lengths[j] * units[j]);
    rank = invert_by_singular_values(r, unit, rank, tolerance, result.block(0, 0, n, n), team, memory);
  }
  apply_reflectors(q, result, team, memory);
  return rank;
}

}  // namespace symgrad::detail::spectral
