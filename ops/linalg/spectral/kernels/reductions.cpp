// Blocked Householder reductions to tridiagonal and bidiagonal form, by panels of columns. Changes to the trailing
// matrix are deferred, as a product left rightᵀ, until the panel ends. So each column costs one pass over that matrix,
// and all else is matrix products.
#include <cmath>

#include "band.hpp"
#include "columns.hpp"

namespace symgrad::detail::spectral {
namespace {

constexpr int64_t panel_columns = 16;

/// The deferred low-rank update of the trailing matrix. Each column of a panel adds 2 to its rank.
struct DeferredUpdate {
  Matrix left, right;
  int64_t terms = 0;

  static Matrix part(const Matrix& factor, int64_t first, int64_t terms) {
    return factor.block(first, 0, factor.rows - first, terms);
  }
  /// Adds column `j` of the changes, from row `first` on, to `y`.
  void add_column(int64_t first, int64_t j, double* y) const {
    double weights[2 * panel_columns];
    for (int64_t term = 0; term < terms; ++term) weights[term] = right(j, term);
    vectorised().add_columns(part(left, first, terms), weights, y);
  }
  /// Adds the product of the changes, from that row and column on, and `x` to `y`.
  void add_product(int64_t row, int64_t column, const double* x, double* y) const {
    double weights[2 * panel_columns];
    vectorised().dots(part(right, column, terms), x, weights);
    vectorised().add_columns(part(left, row, terms), weights, y);
  }
  DeferredUpdate transposed() const { return {right, left, terms}; }
  /// Adds the changes to the block of the matrix that starts in that row and column.
  void apply(const Matrix& block, int64_t row, int64_t column, const Team& team) const {
    team.multiply(block, left.block(row, 0, block.rows, terms), right.block(column, 0, block.columns, terms),
                  {.transposes_b = true, .accumulates = true});
  }
};

// Sets y to the sum of the parts' results. `work(part, own)` adds one part's result to the zeroed vector `own`. `spare`
// has a column for each part.
template <class Work>
void sum_parts(int64_t parts, double* y, int64_t count, const Matrix& spare, const Team& team, const Work& work) {
  team.share(parts, [&](int64_t part, const Team&) {
    double* own = part == 0 ? y : spare.column(part);
    std::fill_n(own, count, 0.0);
    work(part, own);
  });
  double ones[Team::most_parts];
  std::ranges::fill(ones, 1.0);
  if (parts > 1) vectorised().add_columns(spare.block(0, 1, count, parts - 1), ones, y);
}

// Cuts a lower triangle into `parts` ranges of columns with equal areas, and returns the first column of range `part`.
int64_t start_in_triangle(int64_t order, int64_t part, int64_t parts) {
  if (part == 0 || part == parts) return part == 0 ? 0 : order;
  return std::llround(static_cast<double>(order) * (1 - std::sqrt(1 - static_cast<double>(part) / parts)));
}

void apply_to_triangle(const DeferredUpdate& pending, const Matrix& a, int64_t first, const Team& team) {
  constexpr int64_t width = 48;
  const int64_t order = a.rows - first;
  const int64_t parts = Team::parts_of_pass(order * order);
  team.share(parts, [&](int64_t part, const Team& alone) {
    const int64_t end = first + start_in_triangle(order, part + 1, parts);
    for (int64_t j = first + start_in_triangle(order, part, parts); j < end; j += width)
      pending.apply(a.block(j, j, a.rows - j, std::min(width, end - j)), j, j, alone);
  });
}

}  // namespace

int64_t reduction_memory(int64_t rows, int64_t columns) {
  return (rows + columns) * 2 * std::min(panel_columns, columns) + rows * Team::most_parts + 3 * Memory::padding;
}

// H A H = A + v wᵀ + w vᵀ, where p = -tau A v and w = p - (tau / 2) (pᵀ v) v.
Reflectors tridiagonalize(const Matrix& a, const Band& t, double* taus, const Team& team, Memory memory) {
  const int64_t n = a.rows;
  const int64_t most_terms = 2 * std::min(panel_columns, n);
  DeferredUpdate pending = {memory.matrix(n, most_terms), memory.matrix(n, most_terms)};
  const Matrix spare = memory.matrix(n, Team::most_parts);
  for (int64_t k = 0; k < n; ++k) {
    if (pending.terms == most_terms) {
      apply_to_triangle(pending, a, k, team);
      pending.terms = 0;
    }
    pending.add_column(k, k, &a(k, k));
    t.diagonal[k] = a(k, k);
    const int64_t count = n - k - 1;
    if (count == 0) break;
    double* v = &a(k + 1, k);
    const auto [tau, beta] = make_reflector(v, count);
    taus[k] = tau;
    t.off_diagonal[k] = beta;
    if (tau == 0) continue;
    double* w = &pending.left(k + 1, pending.terms);
    const int64_t parts = Team::parts_of_pass(count * count / 2);
    sum_parts(parts, w, count, spare, team, [&](int64_t part, double* y) {
      const int64_t j = start_in_triangle(count, part, parts);
      const int64_t width = start_in_triangle(count, part + 1, parts) - j;
      vectorised().add_symmetric(a.block(k + 1 + j, k + 1 + j, count - j, width), v + j, y + j);
    });
    pending.add_product(k + 1, k + 1, v, w);
    vectorised().scale(w, w, count, -tau);
    const double share = -tau / 2 * vectorised().dot(w, v, count);
    vectorised().add_columns({v, count, 1}, &share, w);
    std::copy_n(v, count, &pending.right(k + 1, pending.terms));
    std::copy_n(v, count, &pending.left(k + 1, pending.terms + 1));
    std::copy_n(w, count, &pending.right(k + 1, pending.terms + 1));
    pending.terms += 2;
  }
  return {a.block(1, 0, n - 1, n - 1), taus};
}

// Each step adds u yᵀ for the left reflector u, and then x vᵀ for the right reflector v. Since v is the updated row,
// minus beta in its first element and scaled, A v follows from the product of A with that row. So one pass over A
// serves both reflectors.
void bidiagonalize(const Reflectors& q, const Band& b, const Reflectors& p, const Team& team, Memory memory) {
  const Matrix& a = q.vectors;
  const int64_t most_terms = 2 * std::min(panel_columns, a.columns);
  DeferredUpdate pending = {memory.matrix(a.rows, most_terms), memory.matrix(a.columns, most_terms)};
  const Matrix spare = memory.matrix(a.rows, Team::most_parts);
  for (int64_t k = 0; k < a.columns; ++k) {
    if (pending.terms == most_terms) {
      pending.apply(a.from(k, k), k, k, team);
      pending.terms = 0;
    }
    const Matrix rest = a.from(k, k + 1);
    double* u = &a(k, k);
    pending.add_column(k, k, u);
    const Reflection down = make_reflector(u, rest.rows);
    q.taus[k] = down.tau;
    b.diagonal[k] = down.beta;
    if (rest.columns == 0) break;

    double* y = &pending.right(k + 1, pending.terms);
    double* x = &pending.left(k + 1, pending.terms + 1);
    double* v = &p.vectors(k, k);
    std::fill_n(y, rest.columns, 0.0);
    std::fill_n(v, rest.columns, 0.0);
    pending.transposed().add_product(k + 1, k, u, y);
    pending.transposed().add_column(k + 1, k, v);
    const int64_t parts = Team::parts_of_pass(rest.rows * rest.columns);
    sum_parts(parts, x - 1, rest.rows, spare, team, [&](int64_t part, double* own) {
      const int64_t j = rest.columns * part / parts;
      const Matrix columns = rest.block(0, j, rest.rows, rest.columns * (part + 1) / parts - j);
      vectorised().reflect_and_multiply(columns, u, down.tau, y + j, v + j, own);
    });
    std::copy_n(u, rest.rows, &pending.left(k, pending.terms));
    ++pending.terms;

    const double first = v[0];
    const Reflection across = make_reflector(v, rest.columns);
    p.taus[k] = across.tau;
    b.off_diagonal[k] = across.beta;
    if (across.tau != 0) {
      const double minus_beta = -across.beta;
      vectorised().add_columns(rest.block(1, 0, rest.rows - 1, 1), &minus_beta, x);
      vectorised().scale(x, x, rest.rows - 1, 1 / (first - across.beta));
      pending.add_product(k + 1, k + 1, v, x);
    }
    vectorised().scale(x, x, rest.rows - 1, -across.tau);
    std::copy_n(v, rest.columns, &pending.right(k + 1, pending.terms));
    ++pending.terms;
  }
}

}  // namespace symgrad::detail::spectral
