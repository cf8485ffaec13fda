// A view of a matrix of floats, and the few operations of which the blocked factorisations are made.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

/// A strided view. The steps are strides in elements. A matrix that is written to must have a `column_step` of 1.
struct Matrix {
  std::byte* data;
  DType dtype;
  std::int64_t rows, columns;
  std::int64_t row_step;
  std::int64_t column_step = 1;

  Matrix block(std::int64_t row, std::int64_t column, std::int64_t height, std::int64_t width) const {
    return {address(row, column), dtype, height, width, row_step, column_step};
  }
  Matrix row_block(std::int64_t first, std::int64_t count) const { return block(first, 0, count, columns); }
  Matrix column_block(std::int64_t first, std::int64_t count) const { return block(0, first, rows, count); }
  Matrix rows_from(std::int64_t first) const { return row_block(first, rows - first); }
  Matrix columns_from(std::int64_t first) const { return column_block(first, columns - first); }
  Matrix transposed() const { return {data, dtype, columns, rows, column_step, row_step}; }

  template <class T>
  T* at(std::int64_t row, std::int64_t column = 0) const {
    return reinterpret_cast<T*>(data) + row * row_step + column * column_step;
  }
  std::byte* address(std::int64_t row, std::int64_t column) const {
    return data + (row * row_step + column * column_step) * (dtype == DType::float64 ? 8 : 4);
  }
  double get(std::int64_t row, std::int64_t column) const {
    return dtype == DType::float64 ? *at<double>(row, column) : *at<float>(row, column);
  }
  void set(std::int64_t row, std::int64_t column, double value) const {
    if (dtype == DType::float64) {
      *at<double>(row, column) = value;
    } else {
      *at<float>(row, column) = static_cast<float>(value);
    }
  }
};

/// One triangle of a square matrix. The other is never read, nor is the diagonal if it `is_unit`.
struct Triangle {
  Matrix matrix;
  bool is_lower;
  bool is_unit = false;

  Triangle transposed() const { return {matrix.transposed(), !is_lower, is_unit}; }
};

/// `to = factor * from`. Their dtypes may differ.
void copy_matrix(const Matrix& to, const Matrix& from, double factor = 1);

void clear_matrix(const Matrix& a);
/// `clear_below` zeroes the first `i + shift` columns of each row `i`, and `clear_above` those from `i + shift` on.
void clear_below(const Matrix& a, std::int64_t shift = 0);
void clear_above(const Matrix& a, std::int64_t shift = 1);
/// Copies the lower triangle to the upper one.
void mirror_lower(const Matrix& a);

/// `c = a b` and `c -= a b`, in one dtype. `scratch` has `gemm_scratch_bytes`.
void set_product(const Matrix& c, const Matrix& a, const Matrix& b, std::byte* scratch);
void subtract_product(const Matrix& c, const Matrix& a, const Matrix& b, std::byte* scratch);

/// Replaces `x` with the solution of `a y = x`, in one dtype.
void substitute(const Triangle& a, const Matrix& x, std::byte* scratch);

}  // namespace symgrad::detail
