// Blocked Cholesky factorisation and its gradient. Each step does a block column, with a task for each tile below the
// diagonal. The first task also does the next diagonal tile while the others still run (lookahead).
#include <cmath>

#include "kernels.hpp"
#include "matrix_kernel.hpp"
#include "panels.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// Narrower blocks give a matrix of middle size enough tasks.
Blocks cholesky_blocks(int64_t order) { return {order, order <= 64 || order > 256 ? 64 : 32}; }

/// What both kernels have in common. Later steps read the tiles of the result that earlier ones made.
class TileKernel : public MatrixKernel {
 protected:
  TileKernel(const PrepareContext& c, DType dtype, double flops)
      : MatrixKernel(dtype, flops),
        blocks_(cholesky_blocks(c.shape(0)[-1])),
        is_widened_(dtype != c.dtype(0) && blocks_.count() > 1),
        panels_(shared(blocks_.width * blocks_.count() * (blocks_.count() + 1) / 2, blocks_.width)),
        widened_(shared(is_widened_ ? blocks_.extent : 0, blocks_.extent)) {}

  /// The packed panel that has `tiles` tiles. Each block column of the triangle is stored contiguously, as a matrix
  /// product wants its right operand.
  Matrix panel_of(const MatrixTask& task, int64_t tiles) const {
    return task[panels_].row_block(blocks_.width * tiles * (tiles - 1) / 2, blocks_.width * tiles);
  }

  /// Block row i of the result so far, in the working dtype.
  Matrix result_rows(const MatrixTask& task, int64_t i) const {
    return blocks_.rows_of(is_widened_ ? task[widened_] : task.outputs[0], i);
  }
  void store_tile(const MatrixTask& task, int64_t i, int64_t j, const Matrix& tile) const {
    const Matrix kept = blocks_.columns_of(result_rows(task, i), j);
    copy_matrix(kept, tile);
    if (is_widened_) copy_matrix(blocks_.tile_of(task.outputs[0], i, j), kept);
  }

  Blocks blocks_;

 private:
  bool is_widened_;
  MatrixPlace panels_;
  MatrixPlace widened_;
};

// Left-looking. Each tile is computed transposed, as part of U = Lᵀ, since the substitution is vectorised along rows.
// It works in float64 at every order: in float32, a covariance with a small jitter would often seem not to be positive
// definite.
class CholeskyKernel final : public TileKernel {
 public:
  explicit CholeskyKernel(const PrepareContext& c) : TileKernel(c, DType::float64, std::pow(c.shape(0)[-1], 3) / 3) {}

  int64_t steps() const override { return blocks_.count(); }
  Step step(int64_t number) const override {
    const int64_t tasks = number == 0 ? 1 : blocks_.count() - number;
    // A tile costs a product over the earlier columns, and a substitution, which counts as half a block of them.
    const double tile = product_cost(blocks_.width, blocks_.width, blocks_.first(number) + blocks_.width / 2);
    return {tasks, 100 + static_cast<double>(tasks + 1) * tile};
  }

  void run(const MatrixTask& task, int64_t step, int64_t index) const override {
    if (step > 0) solve_tile(task, step + index, step - 1);
    if (index == 0) factor_diagonal(task, step);
  }

 private:
  // Block column i of U, down to the diagonal.
  Matrix panel(const MatrixTask& task, int64_t i) const {
    return panel_of(task, i + 1).column_block(0, blocks_.size(i));
  }

  // The transpose of tile (i, j) of A, minus the contributions of the earlier block columns.
  Matrix reduced_tile(const MatrixTask& task, int64_t i, int64_t j) const {
    const Matrix tile = blocks_.rows_of(panel(task, i), j);
    copy_matrix(tile, blocks_.tile_of(task.inputs[0], i, j).transposed());
    subtract_product(tile, result_rows(task, j).column_block(0, blocks_.first(j)),
                     panel(task, i).row_block(0, blocks_.first(j)), task.scratch);
    return tile;
  }

  void solve_tile(const MatrixTask& task, int64_t i, int64_t j) const {
    const Matrix tile = reduced_tile(task, i, j);
    substitute({.matrix = blocks_.rows_of(panel(task, j), j).transposed(), .is_lower = true}, tile, task.scratch);
    store_tile(task, i, j, tile.transposed());
    clear_matrix(blocks_.tile_of(task.outputs[0], j, i));
  }

  void factor_diagonal(const MatrixTask& task, int64_t j) const {
    const Matrix u = reduced_tile(task, j, j);
    const Blocks strips(u.rows, PanelFunctions::most_cholesky_rows);
    for (int64_t s = 0; s < strips.count(); ++s) {
      const Matrix rows = strips.rows_of(u, s).columns_from(strips.first(s));
      const Matrix above = u.row_block(0, strips.first(s)).columns_from(strips.first(s));
      subtract_product(rows, above.column_block(0, rows.rows).transposed(), above, task.scratch);
      panel_kernels(task.dtype).factor_cholesky(rows);
    }
    const Matrix& l = task.outputs[0];
    copy_matrix(blocks_.tile_of(l, j, j), u.transposed());
    clear_above(blocks_.tile_of(l, j, j));
    // A NaN pivot propagates to the last one. If that is NaN, the whole factor becomes NaN.
    if (j + 1 < blocks_.count() || !std::isnan(l.get(l.rows - 1, l.rows - 1))) return;
    for (int64_t row = 0; row < l.rows; ++row) {
      for (int64_t column = 0; column <= row; ++column) l.set(row, column, NAN);
    }
  }
};

// The factorisation in reverse, from the last block column to the first, in a sixth of the flops of the closed formula.
// With the symmetric gradient G₂₂ of the trailing matrix, and R = dL / 2 - G₂ L₂₁ for a block row G₂ of G,
//   G₂₁ = R₂ L₁₁⁻¹   and   G₁₁ = L₁₁⁻ᵀ S L₁₁⁻¹,   where S is symmetric, with the lower triangle of L₁₁ᵀ R₁.
class CholeskyGradientKernel final : public TileKernel {
 public:
  explicit CholeskyGradientKernel(const PrepareContext& c)
      : TileKernel(c, widened(c.dtype(0), c.shape(0)[-1]), 2 * std::pow(c.shape(0)[-1], 3) / 3),
        tiles_{own(blocks_.width, blocks_.width), own(blocks_.width, blocks_.width)} {}

  // Step 0 copies L. Step s does the diagonal of the s-th block column from the end, and the tiles of the next.
  int64_t steps() const override { return blocks_.count() + 1; }
  Step step(int64_t number) const override {
    const int64_t width = blocks_.width;
    if (number == 0) return {blocks_.count(), product_cost(blocks_.extent, blocks_.extent, 0)};
    const int64_t tasks = number < blocks_.count() ? number : 1;
    const double tiles = number < blocks_.count() ? static_cast<double>(number) : 0;
    return {tasks, 100 + (tiles + 1) * product_cost(width, width, (number + 1) * width)};
  }

  void run(const MatrixTask& task, int64_t step, int64_t index) const override {
    if (step == 0) return load_panel(task, index);
    const int64_t j = blocks_.count() - step;
    if (index == 0) solve_diagonal(task, j);
    if (j > 0) solve_tile(task, j + index, j - 1);
  }

 private:
  // Block column j of L, from the diagonal on.
  Matrix panel(const MatrixTask& task, int64_t j) const {
    return panel_of(task, blocks_.count() - j).block(0, 0, blocks_.extent - blocks_.first(j), blocks_.size(j));
  }
  Triangle transposed_diagonal(const MatrixTask& task, int64_t j) const {
    return {.matrix = panel(task, j).row_block(0, blocks_.size(j)).transposed(), .is_lower = false};
  }

  void load_panel(const MatrixTask& task, int64_t j) const {
    copy_matrix(panel(task, j), blocks_.columns_of(task.inputs[0], j).rows_from(blocks_.first(j)));
    clear_above(panel(task, j).row_block(0, blocks_.size(j)));
  }

  Matrix residual(const MatrixTask& task, int64_t i, int64_t j) const {
    const Matrix r = task[tiles_[0]].block(0, 0, blocks_.size(i), blocks_.size(j));
    copy_matrix(r, blocks_.tile_of(task.inputs[1], i, j), 0.5);
    subtract_product(r, result_rows(task, i).columns_from(blocks_.first(j + 1)),
                     panel(task, j).rows_from(blocks_.size(j)), task.scratch);
    return r;
  }

  void solve_tile(const MatrixTask& task, int64_t i, int64_t j) const {
    const Matrix transposed_tile = task[tiles_[1]].block(0, 0, blocks_.size(j), blocks_.size(i));
    copy_matrix(transposed_tile, residual(task, i, j).transposed());
    substitute(transposed_diagonal(task, j), transposed_tile, task.scratch);
    store_tile(task, j, i, transposed_tile);
    store_tile(task, i, j, transposed_tile.transposed());
  }

  void solve_diagonal(const MatrixTask& task, int64_t j) const {
    const Triangle upper = transposed_diagonal(task, j);
    const Matrix r = residual(task, j, j);
    const Matrix s = task[tiles_[1]].block(0, 0, r.rows, r.rows);
    clear_above(r);
    set_product(s, upper.matrix, r, task.scratch);
    mirror_lower(s);
    substitute(upper, s, task.scratch);
    copy_matrix(r, s.transposed());
    substitute(upper, r, task.scratch);
    mirror_lower(r);
    store_tile(task, j, j, r);
  }

  std::array<MatrixPlace, 2> tiles_;
};

}  // namespace

void prepare_cholesky(PrepareContext& c) { prepare_matrices<CholeskyKernel>(c); }
void prepare_cholesky_gradient(PrepareContext& c) { prepare_matrices<CholeskyGradientKernel>(c); }

}  // namespace symgrad::detail
