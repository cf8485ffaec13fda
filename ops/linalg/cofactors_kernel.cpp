// With complete pivoting, P A Q = L D U, where D is diagonal and L and U are unit triangular with no element above 1 in
// magnitude. Then det(A + E) = ±det(D + L⁻¹ P E Q U⁻¹), and the derivatives of the determinant at a diagonal matrix are
// plain products. So nothing cancels at a matrix that is singular or nearly so. With k directions, the time is about n³
// + (k + 1)! n^(k + 1).
#include "cofactors_kernel.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "../../autodiff/cpu/finite.hpp"
#include "../../autodiff/cpu/gemm.hpp"
#include "../item_memory.hpp"
#include "factorize/matrix.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// A product of pivots, with its zeros counted apart and an exponent that cannot overflow.
struct PivotProduct {
  double fraction = 1;
  int exponent = 0;
  int64_t zeros = 0;

  /// Times `pivot` for a `power` of 1, or with that factor taken out again for -1.
  PivotProduct with(double pivot, int power) const {
    if (pivot == 0) return {fraction, exponent, zeros + power};
    int own = 0;
    int carry = 0;
    const double part = std::frexp(pivot, &own);
    const double joined = std::frexp(power > 0 ? fraction * part : fraction / part, &carry);
    return {joined, exponent + power * own + carry, zeros};
  }
  double times(double factor) const { return zeros > 0 ? 0 : std::ldexp(fraction * factor, exponent); }
};

/// A row-major square matrix.
struct DenseMatrix {
  double* data;
  int64_t order;

  double& at(int64_t row, int64_t column) const { return data[row * order + column]; }
  Matrix view() const { return {reinterpret_cast<std::byte*>(data), DType::float64, order, order, order}; }
};

void transpose_square(const DenseMatrix& a) {
  for (int64_t column = 0; column < a.order; ++column) {
    for (int64_t row = 0; row < column; ++row) std::swap(a.at(row, column), a.at(column, row));
  }
}

/// The work on one matrix of the batch, in memory that the caller provides.
class CofactorWork {
 public:
  static int64_t doubles_needed(int64_t order, int directions) { return (2 + directions) * order * order + order; }
  static int64_t integers_needed(int64_t order, int directions) { return 2 * (order + directions + 1); }

  CofactorWork(int64_t order, int directions, double* doubles, int64_t* integers)
      : order_(order),
        directions_(directions),
        doubles_(doubles),
        pivots_(matrix(2 + directions).data),
        rows_(integers),
        columns_(rows_ + order),
        chosen_(columns_ + order),
        matching_(chosen_ + directions + 1, directions + 1) {}

  /// `input(i)` is the row-major matrix of that operand.
  template <class T, class Source>
  void run(const Source& input, T* out, std::byte* scratch) {
    if (!are_finite(dtype_of<T>, input(0), order_ * order_)) return std::fill(out, out + order_ * order_, T(NAN));
    std::iota(rows_, rows_ + order_, 0);
    std::iota(columns_, columns_ + order_, 0);
    load(input(0), triangles());
    const PivotProduct determinant = factor();
    const Triangle lower = {.matrix = triangles().view(), .is_lower = true};
    const Triangle upper = {.matrix = triangles().view(), .is_lower = false};
    // Each direction becomes (L⁻¹ P E Q U⁻¹)ᵀ, so `add_terms` gives a transposed result too.
    for (int i = 0; i < directions_; ++i) {
      load(input(1 + i), direction(i));
      substitute(lower, direction(i).view(), scratch);
      transpose_square(direction(i));
      substitute(upper.transposed(), direction(i).view(), scratch);
    }
    std::fill_n(result().data, order_ * order_, 0.0);
    add_terms(0, determinant);
    substitute(upper, result().view(), scratch);
    transpose_square(result());
    substitute(lower.transposed(), result().view(), scratch);
    for_each_place([&](int64_t i, int64_t j, int64_t place) { out[place] = static_cast<T>(result().at(i, j)); });
  }

 private:
  DenseMatrix matrix(int number) const { return {doubles_ + number * order_ * order_, order_}; }
  DenseMatrix triangles() const { return matrix(0); }
  DenseMatrix result() const { return matrix(1); }
  DenseMatrix direction(int i) const { return matrix(2 + i); }

  // Calls `visit(i, j, place)` for each element (i, j) of P A Q, with its offset in A.
  template <class Visit>
  void for_each_place(const Visit& visit) const {
    for (int64_t i = 0; i < order_; ++i) {
      for (int64_t j = 0; j < order_; ++j) visit(i, j, rows_[i] * order_ + columns_[j]);
    }
  }

  template <class T>
  void load(const T* from, const DenseMatrix& to) const {
    for_each_place([&](int64_t i, int64_t j, int64_t place) { to.at(i, j) = from[place]; });
  }

  // Swaps the largest element of the trailing matrix to (k, k). Returns the sign of the row and column swaps.
  double choose_pivot(int64_t k) const {
    const DenseMatrix a = triangles();
    int64_t row = k;
    int64_t column = k;
    double largest = 0;
    for (int64_t i = k; i < order_; ++i) {
      for (int64_t j = k; j < order_; ++j) {
        if (std::abs(a.at(i, j)) <= largest) continue;
        largest = std::abs(a.at(i, j));
        row = i;
        column = j;
      }
    }
    for (int64_t j = 0; j < order_; ++j) std::swap(a.at(k, j), a.at(row, j));
    for (int64_t i = 0; i < order_; ++i) std::swap(a.at(i, k), a.at(i, column));
    std::swap(rows_[k], rows_[row]);
    std::swap(columns_[k], columns_[column]);
    return (row == k) == (column == k) ? 1 : -1;
  }

  // Leaves L and U around a diagonal of ones, and D in `pivots_`. After a pivot of zero, all the rest is zero.
  PivotProduct factor() const {
    const DenseMatrix a = triangles();
    PivotProduct determinant;
    for (int64_t k = 0; k < order_; ++k) {
      determinant.fraction *= choose_pivot(k);
      const double pivot = pivots_[k] = std::exchange(a.at(k, k), 1);
      determinant = determinant.with(pivot, 1);
      if (pivot == 0) continue;
      for (int64_t i = k + 1; i < order_; ++i) {
        const double factor = a.at(i, k) /= pivot;
        for (int64_t j = k + 1; j < order_; ++j) a.at(i, j) -= factor * a.at(k, j);
      }
      for (int64_t j = k + 1; j < order_; ++j) a.at(k, j) /= pivot;
    }
    return determinant;
  }

  // Recursively picks a distinct row for each direction, and then one for the result. `others` is the product of the
  // pivots of the rows that are not picked.
  void add_terms(int taken, const PivotProduct& others) const {
    if (others.zeros > directions_ + 1 - taken) return;
    if (taken > directions_) return add_matchings(others);
    for (int64_t row = 0; row < order_; ++row) {
      if (std::find(chosen_, chosen_ + taken, row) != chosen_ + taken) continue;
      chosen_[taken] = row;
      add_terms(taken + 1, others.with(pivots_[row], -1));
    }
  }

  // Adds the terms of Leibniz's formula for the principal minor on the chosen rows.
  void add_matchings(const PivotProduct& others) const {
    std::iota(matching_.begin(), matching_.end(), 0);
    do {
      double term = 1;
      for (int i = 0; i < directions_; ++i) {
        term *= direction(i).at(chosen_[i], chosen_[matching_[i]]);
        for (int later = i + 1; later <= directions_; ++later) term = matching_[later] < matching_[i] ? -term : term;
      }
      result().at(chosen_[directions_], chosen_[matching_.back()]) += others.times(term);
    } while (std::ranges::next_permutation(matching_).found);
  }

  int64_t order_;
  int directions_;
  double* doubles_;
  double* pivots_;
  int64_t* rows_;  // These two are P and Q.
  int64_t* columns_;
  int64_t* chosen_;
  std::span<int64_t> matching_;
};

}  // namespace

void prepare_cofactors(PrepareContext& c) {
  if (c.shape(0).elements() == 0) return;
  const int64_t order = c.shape(0)[-1];
  const int directions = c.inputs() - 1;
  c.scratch(gemm_scratch_bytes);
  const int64_t count = c.shape(0).elements() / (order * order);
  const ItemMemory doubles(c, count, CofactorWork::doubles_needed(order, directions) * size_of(DType::float64));
  const int64_t integers = c.scratch(CofactorWork::integers_needed(order, directions) * size_of(DType::int64));
  // Nanoseconds for each matrix: a fixed part, the factorisation, and the choices of rows in `add_terms`.
  const double cost = 500 + std::pow(order, 3) + 30 * std::pow(order, directions + 1);
  with_float(c.dtype(0), [&]<class T>(T) {
    c.for_ranges(count, cost, [=](const Task& task, int64_t first, int64_t last) {
      CofactorWork work(order, directions, doubles.of<double>(task, first), task.scratch<int64_t>(integers));
      for (int64_t start = first * order * order; start < last * order * order; start += order * order)
        work.run([&](int i) { return task.input<T>(i) + start; }, task.output<T>(0) + start, task.scratch());
    });
  });
}

}  // namespace symgrad::detail
