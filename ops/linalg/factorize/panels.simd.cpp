#include "panels.hpp"

#include <algorithm>
#include <cmath>

#include "../../../autodiff/cpu/simd.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using std::int64_t;

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// A lower triangle and its right-hand sides. An upper one is read backwards, from its last row and column.
template <class T>
struct ForwardSystem {
  const T* a;
  T* x;
  int64_t a_row, a_column, x_row;
  bool is_unit;

  T at(int64_t row, int64_t column) const { return a[row * a_row + column * a_column]; }
};

// Solves for `Rows` rows from `first` on, in registers. It divides: a reciprocal would round twice, and may underflow.
template <int Rows, int Vectors, class T, class Part>
SYMGRAD_INLINE void substitute_strip(const ForwardSystem<T>& s, int64_t first, Part part) {
  Batch<T> sums[Rows][Vectors];
  SYMGRAD_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = Batch<T>(0);
  Batch<T> solved[Vectors];
  const auto add_solved = [&](int64_t k, int first_row) __attribute__((always_inline)) {
    SYMGRAD_UNROLL
    for (int r = first_row; r < Rows; ++r) {
      const Batch<T> factor(s.at(first + r, k));
      SYMGRAD_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add(factor, solved[v], sums[r][v]);
    }
  };
  for (int64_t k = 0; k < first; ++k) {
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v) solved[v] = part.load(s.x + k * s.x_row + v * lanes<T>);
    add_solved(k, 0);
  }
  SYMGRAD_UNROLL
  for (int r = 0; r < Rows; ++r) {
    T* row = s.x + (first + r) * s.x_row;
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      solved[v] = part.load(row + v * lanes<T>) - sums[r][v];
      if (!s.is_unit) solved[v] /= Batch<T>(s.at(first + r, first + r));
      part.store(row + v * lanes<T>, solved[v]);
    }
    add_solved(first + r, r + 1);
  }
}

template <int Vectors, class T, class Part>
void substitute_columns(ForwardSystem<T> s, int64_t rows, int64_t column, Part part) {
  constexpr int strip_rows = 4;
  s.x += column;
  int64_t row = 0;
  for (; row < rows % strip_rows; ++row) substitute_strip<1, Vectors>(s, row, part);
  for (; row < rows; row += strip_rows) substitute_strip<strip_rows, Vectors>(s, row, part);
}

template <class T>
void substitute_vector(const ForwardSystem<T> s, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) {
    T rest = s.x[row * s.x_row];
    SYMGRAD_ROLLED
    for (int64_t k = 0; k < row; ++k) rest -= s.at(row, k) * s.x[k * s.x_row];
    s.x[row * s.x_row] = s.is_unit ? rest : rest / s.at(row, row);
  }
}

template <class T>
void substitute_panel(const Triangle& a, const Matrix& x) {
  constexpr int wide = registers / 8;
  const int64_t start = a.is_lower ? 0 : x.rows - 1;
  const int64_t sign = a.is_lower ? 1 : -1;
  const ForwardSystem<T> system = {a.matrix.at<T>(start, start), x.at<T>(start),    sign * a.matrix.row_step,
                                   sign * a.matrix.column_step,  sign * x.row_step, a.is_unit};
  if (x.columns == 1) return substitute_vector(system, x.rows);
  int64_t column = 0;
  for (; column + wide * lanes<T> <= x.columns; column += wide * lanes<T>) {
    substitute_columns<wide>(system, x.rows, column, Whole<T>());
  }
  for (; column < x.columns; column += lanes<T>) {
    substitute_columns<1>(system, x.rows, column, Tail<T>(std::min<int64_t>(lanes<T>, x.columns - column)));
  }
}

// Updates whole vectors of each row, and stores the diagonal last, so that store-to-load forwarding works.
template <class T>
void factor_cholesky_rows(const Matrix& rows) {
  T* u = rows.at<T>(0);
  const int64_t step = rows.row_step;
  T roots[PanelFunctions::most_cholesky_rows];
  for (int64_t r = 0; r < rows.rows; ++r) {
    T pivot = u[r * step + r];
    SYMGRAD_ROLLED
    for (int64_t k = 0; k < r; ++k) pivot -= u[k * step + r] * u[k * step + r];
    roots[r] = pivot > 0 ? std::sqrt(pivot) : std::numeric_limits<T>::quiet_NaN();
    for_each_vector<T>(rows.columns, [&](int64_t i, auto part) {
      Batch<T> sum(0);
      for (int64_t k = 0; k < r; ++k) sum = multiply_add(Batch<T>(u[k * step + r]), part.load(u + k * step + i), sum);
      part.store(u + r * step + i, (part.load(u + r * step + i) - sum) / Batch<T>(roots[r]));
    });
  }
  for (int64_t r = 0; r < rows.rows; ++r) u[r * step + r] = roots[r];
}

/// Finds the first element of the largest magnitude. A NaN wins, so that a matrix with one is never reported as
/// singular. Magnitudes are compared by their bits, in which NaN is the largest.
template <class T>
struct PivotSearch {
  BitsOf<T> largest = 0;
  int64_t row;

  void see(T element, int64_t its_row) {
    const auto size = std::bit_cast<BitsOf<T>>(std::abs(element));
    row = size > largest ? its_row : row;
    largest = std::max(largest, size);
  }
};

// Products are rounded before they are subtracted. Proportional rows then cancel exactly more often than with FMA, and
// the matrix is found to be singular. Only whole vectors are stored, since a load after a partial store would stall.
template <class T>
void eliminate(const Matrix& panel, int64_t first, int64_t last, int64_t* exchanges) {
  static constexpr T places[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const Matrix a = panel;
  PivotSearch<T> search = {.row = first};
  for (int64_t i = first; i < a.rows; ++i) search.see(a.at<T>(i)[first], i);
  for (int64_t j = first; j < last; ++j) {
    T* top = a.at<T>(j);
    T* chosen = a.at<T>(exchanges[j] = search.row);
    const T pivot = chosen[j] == 0 ? 1 : chosen[j];
    for (int64_t k = 0; k < a.columns; k += lanes<T>) {
      const Batch<T> kept = load(top + k);
      store(top + k, load(chosen + k));
      store(chosen + k, kept);
    }
    const int64_t start = j / lanes<T> * lanes<T>;
    const Batch<T> lane(static_cast<T>(j - start));
    const auto is_own = load(places) == lane;
    const Batch<T> later = only_where(load(places) > lane, load(top + start));
    const int64_t next = std::min(j + 1, last - 1);
    search = {.row = j + 1};
    for (int64_t i = j + 1; i < a.rows; ++i) {
      T* row = a.at<T>(i);
      const Batch<T> factor(row[j] / pivot);
      store(row + start, select(is_own, factor, load(row + start) - factor * later));
      for (int64_t k = start + lanes<T>; k < last; k += lanes<T>)
        store(row + k, load(row + k) - factor * load(top + k));
      search.see(row[next], i);
    }
  }
}

// The largest magnitude, or NaN if any element is NaN.
template <class T>
T largest_size(const T* x, int64_t count) {
  Batch<T> largest[2] = {Batch<T>(0), Batch<T>(0)};
  for_each_vector<T>(count, [&](int64_t i, auto part) {
    largest[0] = std::exchange(largest[1], maximum(largest[0], abs(part.load(x + i))));
  });
  return fold(maximum(largest[0], largest[1]), [](Batch<T> a, Batch<T> b) { return maximum(a, b); }).get(0);
}

// Sums in short chunks, since rounding errors build up in one long sum, and the reflector would not be orthogonal.
template <class T>
double sum_of_squares(const T* x, int64_t count, Batch<T> scale) {
  constexpr int64_t part_length = 64 * lanes<T>;
  double total = 0;
  for (int64_t first = 0; first < count; first += part_length) {
    Batch<T> sums[2] = {Batch<T>(0), Batch<T>(0)};
    for_each_vector<T>(std::min(part_length, count - first), [&](int64_t i, auto part) {
      const Batch<T> scaled = part.load(x + first + i) * scale;
      sums[0] = std::exchange(sums[1], multiply_add(scaled, scaled, sums[0]));
    });
    total += fold(sums[0] + sums[1], std::plus<>()).get(0);
  }
  return total;
}

// The row is scaled by a power of two, so that its squares neither overflow nor underflow.
template <class T>
double make_reflection(const Matrix& x) {
  using Bits = BitsOf<T>;
  using Limits = std::numeric_limits<T>;
  T* tail = x.at<T>(0, 1);
  const T largest = largest_size(tail, x.columns - 1);
  if (largest == 0) return 0;
  const T size = std::min(std::max(largest, std::abs(tail[-1])), 1 / Limits::min());
  const T unit = std::bit_cast<T>(std::bit_cast<Bits>(size) & std::bit_cast<Bits>(Limits::infinity()));
  const Batch<T> scale(1 / unit);
  const auto squares = static_cast<T>(sum_of_squares(tail, x.columns - 1, scale));
  const T head = tail[-1] / unit;
  const T root = -std::copysign(std::sqrt(head * head + squares), head);
  const Batch<T> factor(1 / (head - root));
  for_each_vector<T>(x.columns - 1,
                     [&](int64_t i, auto part) { part.store(tail + i, part.load(tail + i) * scale * factor); });
  tail[-1] = root * unit;
  return (root - head) / root;
}

template <class T>
constexpr PanelFunctions functions = {substitute_panel<T>, factor_cholesky_rows<T>, eliminate<T>, make_reflection<T>};

}  // namespace

template <>
const PanelKernels& kernel_table<PanelKernels, simd::isa>() {
  static constexpr PanelKernels table = {functions<float>, functions<double>};
  return table;
}

}  // namespace symgrad::detail
