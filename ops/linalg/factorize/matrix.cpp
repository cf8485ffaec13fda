#include "matrix.hpp"

#include <algorithm>
#include <cstring>

#include "../../../autodiff/cpu/block_copy.hpp"
#include "../../../autodiff/cpu/dispatch.hpp"
#include "../../../autodiff/cpu/gemm.hpp"
#include "panels.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

void clear_in_row(const Matrix& a, int64_t row, int64_t first, int64_t last) {
  if (first < last) std::memset(a.address(row, first), 0, (last - first) * size_of(a.dtype));
}

void multiply(const Matrix& c, const Matrix& a, const Matrix& b, bool subtracts, std::byte* scratch) {
  const Gemm product = {.m = c.rows,
                        .n = c.columns,
                        .k = a.columns,
                        .a_row = a.row_step,
                        .a_column = a.column_step,
                        .b_row = b.row_step,
                        .b_column = b.column_step,
                        .c_row = c.row_step,
                        .accumulate = subtracts,
                        .subtracts = subtracts};
  kernels<GemmKernels>().for_dtype(c.dtype)(product, a.data, b.data, c.data, scratch);
}

}  // namespace

void copy_matrix(const Matrix& to, const Matrix& from, double factor) {
  if (to.rows == 0 || to.columns == 0) return;
  if (to.dtype == from.dtype && factor == 1) {
    const Block block = {to.rows, to.columns, from.row_step, from.column_step, to.row_step};
    return kernels<CopyKernels>().for_size(size_of(to.dtype))(to.data, from.data, block);
  }
  with_float(to.dtype, [&]<class To>(To) {
    with_float(from.dtype, [&]<class From>(From) {
      for (int64_t row = 0; row < to.rows; ++row) {
        To* out = to.at<To>(row);
        const From* in = from.at<From>(row);
        for (int64_t i = 0; i < to.columns; ++i) out[i] = static_cast<To>(factor * in[i * from.column_step]);
      }
    });
  });
}

void clear_matrix(const Matrix& a) { clear_above(a, -a.rows); }

void clear_below(const Matrix& a, int64_t shift) {
  for (int64_t row = 0; row < a.rows; ++row) clear_in_row(a, row, 0, std::min(row + shift, a.columns));
}

void clear_above(const Matrix& a, int64_t shift) {
  for (int64_t row = 0; row < a.rows; ++row) clear_in_row(a, row, std::max<int64_t>(row + shift, 0), a.columns);
}

void mirror_lower(const Matrix& a) {
  with_float(a.dtype, [&]<class T>(T) {
    for (int64_t row = 0; row < a.rows; ++row) {
      for (int64_t column = 0; column < row; ++column) *a.at<T>(column, row) = *a.at<T>(row, column);
    }
  });
}

void set_product(const Matrix& c, const Matrix& a, const Matrix& b, std::byte* scratch) {
  multiply(c, a, b, false, scratch);
}

void subtract_product(const Matrix& c, const Matrix& a, const Matrix& b, std::byte* scratch) {
  if (a.columns > 0) multiply(c, a, b, true, scratch);
}

// Recursive halving puts most of the work into large matrix products. A single column is halved further, since only
// those products are vectorised for it.
void substitute(const Triangle& a, const Matrix& x, std::byte* scratch) {
  if (x.rows == 0 || x.columns == 0) return;
  if (x.rows <= (x.columns == 1 ? 16 : 64)) return panel_kernels(x.dtype).substitute(a, x);
  const int64_t middle = round_up(x.rows / 2, 8);
  const auto solve_part = [&](int64_t first, int64_t count) {
    substitute({a.matrix.block(first, first, count, count), a.is_lower, a.is_unit}, x.row_block(first, count), scratch);
  };
  const int64_t early = a.is_lower ? 0 : middle;
  const int64_t late = middle - early;
  const int64_t early_rows = a.is_lower ? middle : x.rows - middle;
  const int64_t late_rows = x.rows - early_rows;
  solve_part(early, early_rows);
  subtract_product(x.row_block(late, late_rows), a.matrix.block(late, early, late_rows, early_rows),
                   x.row_block(early, early_rows), scratch);
  solve_part(late, late_rows);
}

}  // namespace symgrad::detail
