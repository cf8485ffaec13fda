// The columns of a right-hand side are independent, so each task takes a block of them through the whole substitution.
#include "../../../autodiff/cpu/costs.hpp"
#include "kernels.hpp"
#include "matrix_kernel.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

class SubstitutionKernel : public MatrixKernel {
 public:
  int64_t steps() const override { return 1; }
  Step step(int64_t /*number*/) const override { return {blocks_.count(), cost_}; }

 protected:
  SubstitutionKernel(const PrepareContext& c, int triangles, int64_t order, int64_t sides)
      : MatrixKernel(widened(c.dtype(0), order), triangles * std::pow(order, 2) * static_cast<double>(sides)),
        // A triangle costs half a product, plus 16 in depth for the unblocked part.
        cost_(40 + triangles * product_cost(order, sides, order / 2 + 16)),
        blocks_(sides, block_width(order, sides, cost_)),
        tile_(own(order, blocks_.width)),
        widened_(own(working_dtype() == c.dtype(0) ? 0 : order, order)),
        is_adjoint_(c.attr<bool>("adjoint")) {}

  Matrix matrix_of(const MatrixTask& task) const {
    if (task.inputs[0].dtype == task.dtype) return task.inputs[0];
    copy_matrix(task[widened_], task.inputs[0]);
    return task[widened_];
  }

  double cost_;
  Blocks blocks_;
  MatrixPlace tile_;
  MatrixPlace widened_;
  bool is_adjoint_;

 private:
  // Blocks are wide, since each reads the whole triangle. Their number is even, to balance the threads.
  static int64_t block_width(int64_t order, int64_t sides, double cost) {
    if (sides < 32 || cost < costs::least_shared_cost) return sides;
    const int64_t widest = std::max<int64_t>(192, 8192 / std::max<int64_t>(order, 1));
    return round_up(ceil_div(sides, round_up(ceil_div(sides, widest), 2)), 16);
  }
};

class TriangularSolveKernel final : public SubstitutionKernel {
 public:
  explicit TriangularSolveKernel(const PrepareContext& c)
      : SubstitutionKernel(c, 1, c.shape(0)[-1], c.shape(1)[-1]), is_lower_(c.attr<bool>("lower")) {}

  void run(const MatrixTask& task, int64_t /*step*/, int64_t block) const override {
    const Triangle a = {matrix_of(task), is_lower_};
    const Matrix x = task[tile_].column_block(0, blocks_.size(block));
    copy_matrix(x, blocks_.columns_of(task.inputs[1], block));
    substitute(is_adjoint_ ? a.transposed() : a, x, task.scratch);
    copy_matrix(blocks_.columns_of(task.outputs[0], block), x);
  }

 private:
  bool is_lower_;
};

// Row i of `to` is row `rows[i]` of `from` or, if it `scatters`, the other way round.
void copy_permuted(const Matrix& to, const Matrix& from, const Matrix& rows, bool scatters) {
  for (int64_t i = 0; i < to.rows; ++i) {
    const auto other = static_cast<int64_t>(rows.get(i, 0));
    const int64_t target = scatters ? other : i;
    const int64_t source = scatters ? i : other;
    if (to.columns == 1) {
      to.set(target, 0, from.get(source, 0));
    } else {
      copy_matrix(to.row_block(target, 1), from.row_block(source, 1));
    }
  }
}

// P A = L U, so A x = b is L U x = P b, and Aᵀ x = b is Uᵀ Lᵀ (P x) = b.
class LuSolveKernel final : public SubstitutionKernel {
 public:
  explicit LuSolveKernel(const PrepareContext& c) : SubstitutionKernel(c, 2, c.shape(0)[-1], c.shape(2)[-1]) {}

  void run(const MatrixTask& task, int64_t /*step*/, int64_t block) const override {
    const Triangle upper = {.matrix = matrix_of(task), .is_lower = false};
    const Triangle lower = {.matrix = upper.matrix, .is_lower = true, .is_unit = true};
    const Matrix b = blocks_.columns_of(task.inputs[2], block);
    const Matrix result = blocks_.columns_of(task.outputs[0], block);
    const Matrix x = task[tile_].column_block(0, b.columns);
    is_adjoint_ ? copy_matrix(x, b) : copy_permuted(x, b, task.inputs[1], false);
    substitute(is_adjoint_ ? upper.transposed() : lower, x, task.scratch);
    substitute(is_adjoint_ ? lower.transposed() : upper, x, task.scratch);
    is_adjoint_ ? copy_permuted(result, x, task.inputs[1], true) : copy_matrix(result, x);
  }
};

}  // namespace

void prepare_triangular_solve(PrepareContext& c) { prepare_matrices<TriangularSolveKernel>(c); }
void prepare_lu_solve(PrepareContext& c) { prepare_matrices<LuSolveKernel>(c); }

}  // namespace symgrad::detail
