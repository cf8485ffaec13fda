#include "decompose.hpp"

#include <bit>
#include <cmath>
#include <functional>

#include "band.hpp"
#include "columns.hpp"

namespace symgrad::detail::spectral {
namespace {

// A selection sort, which moves each vector at most twice.
template <class Precedes>
void sort_values(double* values, int64_t count, const Matrix& u, const Matrix& v, Precedes precedes) {
  for (int64_t j = 0; j < count; ++j) {
    const int64_t next = std::min_element(values + j, values + count, precedes) - values;
    if (next == j) continue;
    std::swap(values[j], values[next]);
    for (const Matrix& vectors : {u, v})
      std::swap_ranges(vectors.column(j), vectors.column(j) + vectors.rows, vectors.column(next));
  }
}

}  // namespace

double normalize(double* x, int64_t count) {
  constexpr std::uint64_t exponent_bits = 0x7FFULL << 52;
  const double largest = vectorised().largest(x, count);
  if (!std::isfinite(largest)) return NAN;
  if (largest == 0) return 1;
  const double unit = std::min(std::bit_cast<double>(std::bit_cast<std::uint64_t>(largest) & exponent_bits), 0x1p1022);
  vectorised().scale(x, x, count, 1 / unit);
  return unit;
}

int64_t decomposition_memory(int64_t rows, int64_t columns, int64_t vectors) {
  const int64_t for_vectors =
      vectors > 0 ? std::max(divide_and_conquer_memory(columns), reflectors_memory(rows, vectors)) : 0;
  return columns * (columns + 3) + 4 * Memory::padding + std::max(reduction_memory(rows, columns), for_vectors);
}

bool decompose_symmetric(const Matrix& a, double* values, const Matrix& vectors, DType needed, const Team& team,
                         Memory memory) {
  const int64_t n = a.rows;
  const double unit = normalize(a.data, n * n);
  if (std::isnan(unit)) return false;
  const Band t = {values, memory.take(n), n};
  double* taus = memory.take(n);
  const Reflectors q = tridiagonalize(a, t, taus, team, memory);
  vectors.set_identity();
  if (!(vectors.rows > 0 ? divide_tridiagonal(t, vectors, team, memory) : iterate_tridiagonal(t, {}))) return false;
  sort_values(values, n, {}, vectors, std::less());
  vectorised().scale(values, values, n, unit);
  if (vectors.rows > 0) apply_reflectors(q, vectors.from(1, 0), team, memory, {.needed = needed});
  return true;
}

bool decompose_singular(const Matrix& a, double* values, const Matrix& u, const Matrix& v, DType needed,
                        const Team& team, Memory memory) {
  const int64_t n = a.columns;
  const double unit = normalize(a.data, a.rows * n);
  if (std::isnan(unit)) return false;
  const Band b = {values, memory.take(n), n};
  const Reflectors q = {a, memory.take(n)};
  const Reflectors p = {memory.matrix(n - 1, n - 1), memory.take(n)};
  bidiagonalize(q, b, p, team, memory);
  u.set_identity();
  v.set_identity();
  const Matrix corner = u.rows > 0 ? u.block(0, 0, n, n) : Matrix();
  if (!(u.rows > 0 ? divide_bidiagonal(b, corner, v, team, memory) : iterate_bidiagonal(b, {}, {}))) return false;
  sort_values(values, n, corner, v, std::greater());
  vectorised().scale(values, values, n, unit);
  if (u.rows == 0) return true;
  apply_reflectors(q, u, team, memory, {.needed = needed});
  apply_reflectors(p, v.from(1, 0), team, memory, {.needed = needed});
  return true;
}

}  // namespace symgrad::detail::spectral
