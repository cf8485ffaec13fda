#include "reflectors.hpp"

#include <cmath>

#include "columns.hpp"

namespace symgrad::detail::spectral {
namespace {

constexpr int64_t block_reflectors = 64;

// Applies a block of reflectors in compact WY form: I - V T Vᵀ, with an upper triangular T.
template <class T>
void apply_block(const Reflectors& h, const MatrixOf<T>& c, const Team& team, Memory memory, bool transposes) {
  const int64_t count = h.vectors.columns;
  const auto v = memory.matrix<T>(c.rows, count);
  convert_matrix(v, h.vectors);
  for (int64_t j = 0; j < count; ++j) std::fill_n(v.column(j), j, T(0));
  const auto square = memory.matrix<T>(count, count);
  team.multiply(square, v, v, {.transposes_a = true});
  const Matrix gram = memory.matrix(count, count);
  convert_matrix(gram, square);
  const Matrix minus_t = memory.matrix(count, count);
  minus_t.fill(0);
  for (int64_t j = 0; j < count; ++j) {
    vectorised().add_columns(minus_t.block(0, 0, j, j), gram.column(j), minus_t.column(j));
    minus_t(j, j) = 1;
    vectorised().scale(minus_t.column(j), minus_t.column(j), j + 1, -h.taus[j]);
  }
  convert_matrix(square, minus_t);
  const auto shares = memory.matrix<T>(count, c.columns);
  const auto weights = memory.matrix<T>(count, c.columns);
  team.share_columns(c.rows, c.columns, [&](int64_t first, int64_t width, const Team& alone) {
    const auto own = [&](const MatrixOf<T>& whole) { return whole.block(0, first, whole.rows, width); };
    alone.multiply(own(shares), v, own(c), {.transposes_a = true});
    alone.multiply(own(weights), square, own(shares), {.transposes_a = transposes});
    alone.multiply(own(c), v, own(weights), {.accumulates = true});
  });
}

template <class T>
void apply_blocks(const Reflectors& h, const MatrixOf<T>& c, const Team& team, Memory memory, bool transposes) {
  const int64_t total = h.vectors.columns;
  const int64_t length = total < 48 ? 16 : total < 256 ? 32 : block_reflectors;
  const int64_t blocks = ceil_div(total, length);
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t j = (transposes ? block : blocks - 1 - block) * length;
    const Matrix vectors = h.vectors.block(j, j, c.rows - j, std::min(length, total - j));
    apply_block({vectors, h.taus + j}, c.from(j, 0), team, memory, transposes);
  }
}

}  // namespace

Reflection make_reflector(double* x, int64_t count) {
  constexpr double least_squares_sum = 1e-280;  // Below it, squares that underflow would matter.
  const double first = x[0];
  const double squares = vectorised().dot(x + 1, x + 1, count - 1);
  x[0] = 1;
  if (squares < least_squares_sum) return {0, first};
  const double beta = -std::copysign(std::sqrt(first * first + squares), first);
  vectorised().scale(x + 1, x + 1, count - 1, 1 / (first - beta));
  return {(beta - first) / beta, beta};
}

int64_t reflectors_memory(int64_t rows, int64_t columns) {
  const int64_t count = std::min({rows, columns, block_reflectors});
  return count * (rows + 3 * count + 2 * columns) + rows * columns / 2 + 8 * Memory::padding;
}

void apply_reflectors(const Reflectors& h, const Matrix& c, const Team& team, Memory memory, ReflectorOptions options) {
  const int64_t total = h.vectors.columns;
  if (std::min(total, c.columns) < 8 || c.rows * c.columns < 1024) {
    for (int64_t done = 0; done < total; ++done) {
      const int64_t j = options.transposes ? done : total - 1 - done;
      if (h.taus[j] != 0) vectorised().reflect(c.from(j, 0), &h.vectors(j, j), h.taus[j]);
    }
  } else if (options.needed == DType::float32 && total >= 64) {
    const auto narrow = memory.matrix<float>(c.rows, c.columns);
    const auto convert = [&](const auto& to, const auto& from) {
      team.share_columns(c.rows, c.columns, [&](int64_t first, int64_t width, const Team&) {
        convert_matrix(to.block(0, first, c.rows, width), from.from(0, first));
      });
    };
    convert(narrow, c);
    apply_blocks(h, narrow, team, memory, options.transposes);
    convert(c, narrow);
  } else {
    apply_blocks(h, c, team, memory, options.transposes);
  }
}

}  // namespace symgrad::detail::spectral
