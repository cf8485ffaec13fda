#include "columns.hpp"

#include <functional>

#include "../../../../autodiff/cpu/simd.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using spectral::Matrix;
using spectral::PoleSums;
using std::int64_t;
using Vector = Batch<double>;

constexpr int group_columns = 4;

SYMGRAD_INLINE double total(Vector x) { return fold(x, std::plus<>()).get(0); }

// One pass over `Count` columns, for `dots = aᵀ x`, for `y += a weights`, or for both. The second uses the columns that
// are `Lag` to the left of those of `a`.
template <int Count, bool Dots, bool Adds, int Lag = 0>
SYMGRAD_INLINE void pass(const Matrix& a, const double* x, double* dots, const double* weights, double* y) {
  const double* data = a.data;
  const int64_t step = a.step;
  Vector sums[Count];
  Vector factors[Count];
  for (int j = 0; j < Count; ++j) {
    sums[j] = Vector(0);
    factors[j] = Vector(Adds ? weights[j] : 0);
  }
  for_each_vector<double>(a.rows, [&](int64_t i, auto part) {
    const Vector along = Dots ? part.load(x + i) : Vector(0);
    Vector sum = Adds ? part.load(y + i) : Vector(0);
    SYMGRAD_UNROLL
    for (int j = 0; j < Count; ++j) {
      if constexpr (Dots) sums[j] = multiply_add(part.load(data + j * step + i), along, sums[j]);
      if constexpr (Adds) sum = multiply_add(part.load(data + (j - Lag) * step + i), factors[j], sum);
    }
    if constexpr (Adds) part.store(y + i, sum);
  });
  for (int j = 0; Dots && j < Count; ++j) dots[j] = total(sums[j]);
}

// Calls `visit(j, count)` for groups of columns, and then for single ones. `count` is a constant.
template <class Visit>
SYMGRAD_INLINE void for_each_group(int64_t columns, const Visit& visit) {
  int64_t j = 0;
  for (; j + group_columns <= columns; j += group_columns) visit(j, std::integral_constant<int, group_columns>());
  for (; j < columns; ++j) visit(j, std::integral_constant<int, 1>());
}

// Four accumulators are faster than one, and round less.
double dot(const double* x, const double* y, int64_t count) {
  constexpr int64_t width = lanes<double>;
  Vector sums[4] = {Vector(0), Vector(0), Vector(0), Vector(0)};
  for (; count >= 4 * width; count -= 4 * width, x += 4 * width, y += 4 * width) {
    for (int j = 0; j < 4; ++j) sums[j] = multiply_add(load(x + j * width), load(y + j * width), sums[j]);
  }
  Vector rest(0);
  for_each_vector<double>(count,
                          [&](int64_t i, auto part) { rest = multiply_add(part.load(x + i), part.load(y + i), rest); });
  return total((sums[0] + sums[1]) + (sums[2] + sums[3]) + rest);
}

void dots(const Matrix& a, const double* x, double* y) {
  for_each_group(a.columns,
                 [&](int64_t j, auto count) { pass<count, true, false>(a.from(0, j), x, y + j, nullptr, nullptr); });
}

void add_columns(const Matrix& a, const double* x, double* y) {
  for_each_group(a.columns,
                 [&](int64_t j, auto count) { pass<count, false, true>(a.from(0, j), nullptr, nullptr, x + j, y); });
}

void add_symmetric(const Matrix& a, const double* x, double* y) {
  for_each_group(a.columns, [&](int64_t j, auto count) {
    double sums[count];
    pass<count, true, true>(a.from(j + count, j), x + j + count, sums, x + j, y + j + count);
    for (int i = 0; i < count; ++i) {
      for (int k = 0; k < count; ++k) sums[i] += a(j + std::max(i, k), j + std::min(i, k)) * x[j + k];
      y[j + i] += sums[i];
    }
  });
}

void reflect(const Matrix& a, const double* v, double tau) {
  for_each_group(a.columns, [&](int64_t j, auto count) {
    double sums[count];
    pass<count, true, false>(a.from(0, j), v, sums, nullptr, nullptr);
    for (int k = 0; k < count; ++k) {
      double* column = a.column(j + k);
      const Vector factor(-tau * sums[k]);
      for_each_vector<double>(a.rows, [&](int64_t i, auto part) {
        part.store(column + i, multiply_add(part.load(v + i), factor, part.load(column + i)));
      });
    }
  });
}

// Software-pipelined: while the dot products read one group of columns from memory, the previous group is added to `x`
// from the cache.
void reflect_and_multiply(const Matrix& a, const double* u, double tau, double* y, double* row, double* x) {
  int64_t added = 0;
  for_each_group(a.columns, [&](int64_t j, auto count) {
    double sums[count];
    if (count == group_columns && j > 0) {
      pass<count, true, true, count>(a.from(0, j), u, sums, row + added, x);
      added = j;
    } else {
      dots(a.block(0, j, a.rows, count), u, sums);
    }
    for (int k = 0; k < count; ++k) {
      y[j + k] = -tau * (y[j + k] + sums[k]);
      row[j + k] += a(0, j + k) + y[j + k];
    }
  });
  add_columns(a.from(0, added), row + added, x);
}

template <class To, class From>
void convert(To* to, const From* from, int64_t count) {
  std::copy_n(from, count, to);
}

void rotate(double* x, double* y, int64_t count, double c, double s) {
  for_each_vector<double>(count, [&](int64_t i, auto part) {
    const Vector first = part.load(x + i);
    const Vector second = part.load(y + i);
    part.store(x + i, multiply_add(first, Vector(c), second * Vector(s)));
    part.store(y + i, multiply_add(second, Vector(c), first * Vector(-s)));
  });
}

PoleSums pole_sums(const double* poles, const double* z, int64_t count, double point) {
  Vector below(0), below_slope(0), above(0), above_slope(0);
  for_each_vector<double>(count, [&](int64_t i, auto part) {
    const Vector delta = part.load(poles + i) - Vector(point);  // The point is never 0.
    const Vector weight = part.load(z + i);
    const Vector ratio = weight / delta;
    const Vector lower = only_where(delta < Vector(0), ratio);
    const Vector upper = ratio - lower;
    below = multiply_add(lower, weight, below);
    below_slope = multiply_add(lower, lower, below_slope);
    above = multiply_add(upper, weight, above);
    above_slope = multiply_add(upper, upper, above_slope);
  });
  return {total(below), total(below_slope), total(above), total(above_slope)};
}

void multiply_by_ratios(double* y, const double* x, const double* divisors, int64_t count) {
  for_each_vector<double>(count, [&](int64_t i, auto part) {
    part.store(y + i, part.load(y + i) * (part.load(x + i) / part.load(divisors + i)));
  });
}

void divide_into(double* y, const double* x, int64_t count) {
  for_each_vector<double>(count, [&](int64_t i, auto part) { part.store(y + i, part.load(x + i) / part.load(y + i)); });
}

void scale(double* y, const double* x, int64_t count, double factor) {
  for_each_vector<double>(count, [&](int64_t i, auto part) { part.store(y + i, part.load(x + i) * Vector(factor)); });
}

void finish_square(const Matrix& y, const Matrix& square, const double* shift, double factor) {
  for (int64_t j = 0; j < y.columns; ++j) {
    double* column = y.column(j);
    const double* squares = square.column(j);
    const Vector own(shift[j]);
    for_each_vector<double>(y.rows, [&](int64_t i, auto part) {
      const Vector sum = multiply_add(part.load(shift + i) + own, part.load(column + i), part.load(squares + i));
      part.store(column + i, sum * Vector(factor));
    });
  }
}

double largest(const double* x, int64_t count) {
  Vector most(0);
  for_each_vector<double>(count, [&](int64_t i, auto part) { most = maximum(most, abs(part.load(x + i))); });
  return fold(most, [](Vector a, Vector b) { return maximum(a, b); }).get(0);
}

}  // namespace

template <>
const spectral::ColumnKernels& kernel_table<spectral::ColumnKernels, simd::isa>() {
  static constexpr spectral::ColumnKernels table = {.dot = dot,
                                                    .dots = dots,
                                                    .add_columns = add_columns,
                                                    .add_symmetric = add_symmetric,
                                                    .reflect = reflect,
                                                    .reflect_and_multiply = reflect_and_multiply,
                                                    .rotate = rotate,
                                                    .pole_sums = pole_sums,
                                                    .multiply_by_ratios = multiply_by_ratios,
                                                    .divide_into = divide_into,
                                                    .scale = scale,
                                                    .finish_square = finish_square,
                                                    .largest = largest,
                                                    .narrow = convert<float, double>,
                                                    .widen = convert<double, float>};
  return table;
}

}  // namespace symgrad::detail
