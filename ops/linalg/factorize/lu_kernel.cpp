// Blocked, right-looking LU with partial pivoting. Each block column is stored contiguously, and has a task in each
// step. The first task also factors the next panel while the others still run (lookahead).
#include <cmath>

#include "kernels.hpp"
#include "matrix_kernel.hpp"
#include "panels.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

class LuKernel final : public MatrixKernel {
 public:
  explicit LuKernel(const PrepareContext& c)
      : MatrixKernel(widened(c.dtype(0), c.shape(0)[-1]), 2 * std::pow(c.shape(0)[-1], 3) / 3),
        order_(c.shape(0)[-1]),
        blocks_(order_, order_ < 512 ? 32 : 64),
        columns_(shared(blocks_.count() * order_, round_up(blocks_.width, leaf_columns))),
        exchanges_(shared(1, 2 * order_)) {}

  int64_t steps() const override { return blocks_.count() + 1; }
  Step step(int64_t number) const override {
    const int64_t width = blocks_.width;
    if (number == blocks_.count()) return {blocks_.count(), product_cost(order_, order_, 4)};
    const int64_t tasks = blocks_.count() - number;
    const double update = product_cost(order_ - blocks_.first(number), width, width);
    // The pivot searches of the panel, an update for each task, and two more for factoring the panel.
    return {tasks, 50 * static_cast<double>(width) + static_cast<double>(tasks + 2) * update};
  }

  void run(const MatrixTask& task, int64_t step, int64_t index) const override {
    if (step == blocks_.count()) return store_column(task, index);
    if (step == 0) copy_matrix(column(task, index), blocks_.columns_of(task.inputs[0], index));
    if (step > 0) update_column(task, step + index, step - 1);
    if (index == 0) factor_column(task, step);
  }

 private:
  static constexpr int64_t leaf_columns = 16;
  static constexpr int64_t most_short_rows = 64;  // A taller panel is factored in sub-panels one cache line wide.

  Matrix column(const MatrixTask& task, int64_t j) const {
    return task[columns_].block(j * order_, 0, order_, blocks_.size(j));
  }
  // The pivots: row i was swapped with row `exchanges[i]`, for i in ascending order.
  int64_t* exchanges(const MatrixTask& task) const { return reinterpret_cast<int64_t*>(task[exchanges_].data); }

  void exchange_rows(const MatrixTask& task, const Matrix& a, int64_t first, int64_t last) const {
    const int64_t* others = exchanges(task);
    with_float(a.dtype, [&]<class T>(T) {
      for (int64_t i = first; i < last; ++i) {
        if (others[i] != i) std::swap_ranges(a.at<T>(i), a.at<T>(i, a.columns), a.at<T>(others[i]));
      }
    });
  }

  // Updates `a` by the factored panel `l`, whose diagonal starts in row `first`: a triangular solve, and then a product
  // for the rows below.
  static void apply_block(const MatrixTask& task, const Matrix& l, const Matrix& a, int64_t first) {
    const Matrix u = a.row_block(first, l.columns);
    substitute({.matrix = l.row_block(first, l.columns), .is_lower = true, .is_unit = true}, u, task.scratch);
    subtract_product(a.rows_from(first + l.columns), l.rows_from(first + l.columns), u, task.scratch);
  }

  void update_column(const MatrixTask& task, int64_t j, int64_t factored) const {
    exchange_rows(task, column(task, j), blocks_.first(factored), blocks_.first(factored + 1));
    apply_block(task, column(task, factored), column(task, j), blocks_.first(factored));
  }

  // Factors a panel by the same blocked algorithm, with narrower blocks ("leaves").
  void factor_column(const MatrixTask& task, int64_t j) const {
    const Matrix a = column(task, j).rows_from(blocks_.first(j));
    int64_t* others = exchanges(task) + blocks_.first(j);
    const Blocks leaves(a.columns, a.rows > most_short_rows ? alignment / size_of(a.dtype) : leaf_columns);
    for (int64_t leaf = 0; leaf < leaves.count(); ++leaf) {
      const int64_t end = leaves.first(leaf + 1);
      panel_kernels(task.dtype).eliminate(a, leaves.first(leaf), end, others);
      if (end < a.columns) apply_block(task, leaves.columns_of(a, leaf), a.columns_from(end), leaves.first(leaf));
    }
    for (int64_t i = 0; i < a.columns; ++i) others[i] += blocks_.first(j);
  }

  void store_column(const MatrixTask& task, int64_t j) const {
    const Matrix a = column(task, j);
    const Matrix factors = blocks_.columns_of(task.outputs[0], j);
    exchange_rows(task, a, blocks_.first(j + 1), order_);
    copy_matrix(factors, a);
    for (int64_t k = 0, i = blocks_.first(j); k < a.columns; ++k, ++i) {
      task.outputs[2].set(i, 0, a.get(i, k));
      if (a.get(i, k) == 0) factors.set(i, k, 1);
    }
    if (j == blocks_.count() - 1) store_permutation(task);
  }

  void store_permutation(const MatrixTask& task) const {
    const Matrix& rows = task.outputs[1];
    const int64_t* others = exchanges(task);
    double sign = 1;
    for (int64_t j = 0, i = 0; j < blocks_.count(); ++j) {
      const Matrix a = column(task, j);
      for (int64_t k = 0; k < a.columns; ++k, ++i) {
        rows.set(i, 0, static_cast<double>(i));
        if ((a.get(i, k) < 0) != (others[i] != i)) sign = 0 - sign;
        if (a.get(i, k) == 0) sign = 0;
      }
    }
    exchange_rows(task, rows, 0, order_);
    task.outputs[3].set(0, 0, sign);
  }

  int64_t order_;
  Blocks blocks_;
  MatrixPlace columns_;
  MatrixPlace exchanges_;
};

}  // namespace

void prepare_lu(PrepareContext& c) { prepare_matrices<LuKernel>(c); }

}  // namespace symgrad::detail
