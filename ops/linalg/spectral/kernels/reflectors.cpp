#include "reflectors.hpp"

#include <cmath>

#include "columns.hpp"

namespace symgrad::detail::spectral {
namespace {

constexpr int64_t block_reflectors = 64;

// A block of reflections is I - V T Vᵀ, with an upper triangular T.
void apply_block(const Reflectors& h, const Matrix& c, const Team& team, Memory memory, bool transposes) {
  const int64_t count = h.vectors.columns;
  const Matrix v = memory.matrix(c.rows, count);
  v.assign(h.vectors);
  for (int64_t j = 0; j < count; ++j) std::fill_n(v.column(j), j, 0.0);
  const Matrix gram = memory.matrix(count, count);
  team.multiply(gram, v, v, {.transposes_a = true});
  const Matrix minus_t = memory.matrix(count, count);
  minus_t.fill(0);
  for (int64_t j = 0; j < count; ++j) {
    vectorised().add_columns(minus_t.block(0, 0, j, j), gram.column(j), minus_t.column(j));
    minus_t(j, j) = 1;
    vectorised().scale(minus_t.column(j), minus_t.column(j), j + 1, -h.taus[j]);
  }
  const Matrix shares = memory.matrix(count, c.columns);
  const Matrix weights = memory.matrix(count, c.columns);
  team.multiply(shares, v, c, {.transposes_a = true});
  team.multiply(weights, minus_t, shares, {.transposes_a = transposes});
  team.multiply(c, v, weights, {.accumulates = true});
}

}  // namespace

Reflection make_reflector(double* x, int64_t count) {
  constexpr double least_squares_sum = 1e-280;  // Below it, squares that underflow would matter.
  const double first = x[0];
  const double squares = vectorised().dot(x + 1, x + 1, count - 1);
  x[0] = 1;
  if (squares < least_squares_sum) return {0, first};
  const double image = -std::copysign(std::sqrt(first * first + squares), first);
  vectorised().scale(x + 1, x + 1, count - 1, 1 / (first - image));
  return {(image - first) / image, image};
}

int64_t reflectors_memory(int64_t rows, int64_t columns) {
  const int64_t count = std::min(rows, block_reflectors);
  return count * (rows + 2 * count + 2 * columns) + 5 * Memory::padding;
}

void apply_reflectors(const Reflectors& h, const Matrix& c, const Team& team, Memory memory, bool transposes) {
  const int64_t total = h.vectors.columns;
  const bool is_blocked = std::min(total, c.columns) >= 8 && c.rows * c.columns >= 1024;
  const int64_t length = !is_blocked ? 1 : total < 4 * block_reflectors ? block_reflectors / 4 : block_reflectors;
  const int64_t blocks = ceil_div(total, length);
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t j = (transposes ? block : blocks - 1 - block) * length;
    if (is_blocked) {
      const Matrix vectors = h.vectors.block(j, j, c.rows - j, std::min(length, total - j));
      apply_block({vectors, h.taus + j}, c.from(j, 0), team, memory, transposes);
    } else if (h.taus[j] != 0) {
      vectorised().reflect(c.from(j, 0), &h.vectors(j, j), h.taus[j]);
    }
  }
}

}  // namespace symgrad::detail::spectral
