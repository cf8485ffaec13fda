// What the kernels of this folder work on: column-major doubles, whatever the op's dtype, in planned memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <stdexcept>

namespace symgrad::detail::spectral {

using std::int64_t;

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();

/// A view. Its elements may be changed even if it is const.
template <class T>
struct MatrixOf {
  T* data = nullptr;
  int64_t rows = 0, columns = 0;
  int64_t step = rows;  // From one column to the next.

  T* column(int64_t j) const { return data + j * step; }
  T& operator()(int64_t i, int64_t j) const { return data[j * step + i]; }

  MatrixOf block(int64_t i, int64_t j, int64_t height, int64_t width) const {
    return {data + j * step + i, height, width, step};
  }
  /// The trailing block that starts at row `i` and column `j`.
  MatrixOf from(int64_t i, int64_t j) const { return block(i, j, rows - i, columns - j); }
  MatrixOf first_columns(int64_t count) const { return block(0, 0, rows, count); }

  void fill(T value) const {
    if (step == rows) return std::fill(data, data + rows * columns, value);
    for (int64_t j = 0; j < columns; ++j) std::fill_n(column(j), rows, value);
  }
  void set_identity() const {
    fill(0);
    for (int64_t j = 0; j < std::min(rows, columns); ++j) (*this)(j, j) = 1;
  }
  void assign(const MatrixOf& source) const {
    for (int64_t j = 0; j < columns; ++j) std::copy_n(source.column(j), rows, column(j));
  }
};

using Matrix = MatrixOf<double>;

/// A bump allocator. It is passed by value, so what a function takes is free again when it returns.
class Memory {
 public:
  /// For one call of `take`, at most so many elements are lost to alignment.
  static constexpr int64_t padding = 8;

  Memory(double* first, int64_t count) : next_(first), left_(count) {}

  template <class T = double>
  T* take(int64_t count) {
    static_assert(sizeof(T) <= sizeof(double));
    constexpr int64_t per_line = padding * sizeof(double) / sizeof(T);
    count = (count + per_line - 1) / per_line * padding;
    if (count > left_) throw std::logic_error("a matrix kernel needs more memory than it planned");
    left_ -= count;
    next_ += count;
    return reinterpret_cast<T*>(next_ - count);
  }
  template <class T = double>
  MatrixOf<T> matrix(int64_t rows, int64_t columns) {
    return {take<T>(rows * columns), rows, columns};
  }

 private:
  double* next_;
  int64_t left_;
};

}  // namespace symgrad::detail::spectral
