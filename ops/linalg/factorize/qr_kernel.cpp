// Blocked, right-looking Householder QR. Each block column is stored contiguously, and has a task in each step. The
// first task also factors the next panel while the others still run (lookahead). A last step forms Q, by block columns
// too.
//
// The reflectors I - τ v vᵀ of a block multiply to I - V G⁻ᵀ Vᵀ, where the lower triangle G is that of Vᵀ V, with 1 / τ
// on its diagonal. So two products and a substitution apply them all.
#include <cmath>

#include "kernels.hpp"
#include "matrix_kernel.hpp"
#include "panels.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

class QrKernel final : public MatrixKernel {
 public:
  explicit QrKernel(const PrepareContext& c) : QrKernel(c, c.shape(0)[-2], c.shape(0)[-1]) {}

  int64_t steps() const override { return panels_ + 2; }
  Step step(int64_t number) const override {
    const int64_t width = blocks_.width;
    if (number > panels_) {
      return {ceil_div(q_blocks_.extent, block_columns), product_cost(rows_, q_blocks_.extent, reflections_.extent)};
    }
    const int64_t tasks = blocks_.extent == 0 ? 0 : blocks_.count() - number;
    const double update = 2 * product_cost(rows_ - reflections_.first(number), width, reflections_.width);
    const double factoring = number < panels_ ? 100 * static_cast<double>(width) + 3 * update : 0;
    return {tasks, factoring + static_cast<double>(tasks) * update};
  }

  void run(const MatrixTask& task, int64_t step, int64_t index) const override {
    if (step > panels_) return make_q(task, q_blocks_.count() - 1 - index);
    const int64_t j = step + index;
    const Matrix a = column(task, j);
    if (step == 0) copy_matrix(a, blocks_.columns_of(task.inputs[0], j));
    if (step > 0) reflect(task, step - 1, a, true);
    if (step < panels_ && index > 0) return;
    if (step < panels_) factor_column(task, j);
    const Matrix r = blocks_.columns_of(task.outputs[1], j);
    copy_matrix(r, a.row_block(0, r.rows));
    clear_below(r, -blocks_.first(j));
    if (step == panels_) return;
    const Matrix v = vectors(task, j);
    clear_above(v.row_block(0, v.columns));
    for (int64_t i = 0; i < v.columns; ++i) v.set(i, i, 1);
  }

 private:
  static constexpr int64_t block_columns = 32;

  QrKernel(const PrepareContext& c, int64_t rows, int64_t columns)
      : MatrixKernel(widened(c.dtype(0), std::max(rows, columns)), flops(rows, columns)),
        rows_(rows),
        blocks_(columns, block_columns),
        reflections_(std::min(rows, columns), block_columns),
        q_blocks_(c.output_shape(0)[-1], block_columns),
        panels_(ceil_div(reflections_.extent, block_columns)),
        columns_(shared(blocks_.count() * rows, blocks_.width)),
        triangles_(shared(reflections_.extent, blocks_.width)),
        panel_(shared(blocks_.width, rows)),
        q_columns_(shared(q_blocks_.count() * c.output_shape(0)[-2], q_blocks_.width)),
        tile_(own(reflections_.width, std::max(blocks_.width, q_blocks_.width))) {}

  static double flops(int64_t rows, int64_t columns) {
    const auto k = static_cast<double>(std::min(rows, columns));
    return k * k * (2 * static_cast<double>(std::max(rows, columns) + rows) - 4 * k / 3);
  }

  Matrix column(const MatrixTask& task, int64_t j) const {
    return task[columns_].block(j * rows_, 0, rows_, blocks_.size(j));
  }
  Matrix vectors(const MatrixTask& task, int64_t j) const {
    return column(task, j).rows_from(reflections_.first(j)).column_block(0, reflections_.size(j));
  }

  // Multiplies `a` by the reflectors of block j, or by the transpose of their product.
  void reflect(const MatrixTask& task, int64_t j, const Matrix& a, bool transposes) const {
    const Matrix v = vectors(task, j);
    const Matrix rest = a.rows_from(reflections_.first(j));
    const Triangle g = {reflections_.rows_of(task[triangles_], j).column_block(0, v.columns), true};
    const Matrix w = task[tile_].block(0, 0, v.columns, a.columns);
    set_product(w, v.transposed(), rest, task.scratch);
    substitute(transposes ? g : g.transposed(), w, task.scratch);
    subtract_product(rest, v, w, task.scratch);
  }

  // Factors a panel in a transposed copy, where its columns are contiguous. One product with each v gives both its row
  // of G and the coefficients for updating the later columns.
  void factor_column(const MatrixTask& task, int64_t j) const {
    const Matrix a = column(task, j).rows_from(reflections_.first(j));
    const Matrix panel = task[panel_].block(0, 0, a.columns, a.rows);
    const Matrix g = reflections_.rows_of(task[triangles_], j).column_block(0, a.columns);
    copy_matrix(panel, a.transposed());
    for (int64_t i = 0; i < g.rows; ++i) {
      const Matrix rest = panel.columns_from(i);
      const Matrix v = rest.row_block(i, 1);
      const double tau = panel_kernels(task.dtype).make_reflection(v);
      const double diagonal = v.get(0, 0);
      v.set(0, 0, 1);
      const Matrix products = g.row_block(i, 1);
      set_product(products.transposed(), rest, v.transposed(), task.scratch);
      const Matrix factors = products.columns_from(i + 1);
      copy_matrix(factors, factors, tau);
      subtract_product(rest.rows_from(i + 1), factors.transposed(), v, task.scratch);
      g.set(i, i, 1 / tau);
      v.set(0, 0, diagonal);
    }
    copy_matrix(a, panel.transposed());
  }

  // Forms block column j of Q. The reflectors of later blocks leave these columns of the identity unchanged.
  void make_q(const MatrixTask& task, int64_t j) const {
    const Matrix q = task[q_columns_].block(j * rows_, 0, rows_, q_blocks_.size(j));
    clear_matrix(q);
    for (int64_t i = 0; i < q.columns; ++i) q.set(q_blocks_.first(j) + i, i, 1);
    for (int64_t block = std::min(j, panels_ - 1); block >= 0; --block) reflect(task, block, q, false);
    copy_matrix(q_blocks_.columns_of(task.outputs[0], j), q);
  }

  int64_t rows_;
  Blocks blocks_;
  Blocks reflections_;
  Blocks q_blocks_;
  int64_t panels_;  // How many blocks have reflectors.
  MatrixPlace columns_;
  MatrixPlace triangles_;
  MatrixPlace panel_;  // The transposed panel, which only the first task of a step uses.
  MatrixPlace q_columns_;
  MatrixPlace tile_;
};

}  // namespace

void prepare_qr(PrepareContext& c) { prepare_matrices<QrKernel>(c); }

}  // namespace symgrad::detail
