// What attention and its gradients share: they take one head, and a block of its queries at a time.
//
// A masked key has a weight of 0, but 0 times inf or NaN is NaN. So if any result is not finite, it is computed a
// second time "guarded", with products in which 0 times anything is 0. Finite results have the same bits either way.
#pragma once

#include "../../../autodiff/cpu/block_copy.hpp"
#include "../../../autodiff/cpu/finite.hpp"
#include "../../../autodiff/cpu/gemm.hpp"
#include "../softmax_rows.hpp"
#include "operands.hpp"

namespace symgrad::detail {

/// The weights of `rows` queries from `first` on, for the `seen` keys that they may see. They are row-major.
template <class T>
struct WeightBlock {
  std::int64_t first, rows, seen;
  StridedMatrix<T> weights;

  /// Calls `visit` with each row of `matrix`, which has the layout of the weights.
  template <class Visit>
  void for_each_row(StridedMatrix<T> matrix, const Visit& visit) const {
    for (std::int64_t row = 0; row < rows; ++row) visit(ScoreRow<T>{matrix.from_row(row).data, first + row, 0, seen});
  }
  void drop(const HeadOptions<T>& options, StridedMatrix<T> matrix) const {
    for_each_row(matrix, [&](const ScoreRow<T>& row) { options.drop(row); });
  }
};

template <class T>
class AttentionBlocks {
 public:
  using int64_t = std::int64_t;
  using Matrix = StridedMatrix<T>;
  using ConstMatrix = StridedMatrix<const T>;

  static constexpr int64_t most_rows = 48;

  explicit AttentionBlocks(PrepareContext& c)
      : in(c), softmax(&kernels<SoftmaxKernels>()), gemm_(kernels<GemmKernels>().for_dtype(dtype_of<T>)) {
    c.scratch(gemm_scratch_bytes);
    transposed_keys_ = reserve(c, in.keys * in.width);
    weights_ = reserve(c, most_rows * in.keys);
    operand_copy_ = reserve(c, std::max(most_rows, in.keys) * std::max(in.width, in.value_width));
  }

  static int64_t reserve(PrepareContext& c, int64_t elements) { return c.scratch(elements * size_of(dtype_of<T>)); }

  /// Rough nanoseconds for the forward pass of one head: its two products and its softmax. A causal mask skips about
  /// 40%.
  double cost() const {
    const Gemm both = {.m = in.queries, .n = in.keys, .k = in.width + in.value_width};
    const double rows = static_cast<double>(in.queries) * softmax_row_cost(in.keys * size_of(dtype_of<T>));
    return (both.cost(dtype_of<T>) + rows) * (in.is_causal ? 0.6 : 1);
  }

  /// The flops of the forward pass for all heads.
  double flops() const {
    return static_cast<double>(in.heads * in.queries) * static_cast<double>(in.keys * (in.width + in.value_width)) *
           (in.is_causal ? 1 : 2);
  }

  /// The rows as a matrix: in place or, if they are 16-bit floats, widened into scratch at `place`.
  ConstMatrix as_matrix(const Task& task, const StoredRows& rows, int64_t place) const {
    if (rows.dtype == dtype_of<T>) return {reinterpret_cast<const T*>(rows.data), rows.row, rows.column};
    in.loops->copy(task.scratch<T>(place), rows);
    return {task.scratch<T>(place), rows.width, 1};
  }

  /// The transpose of the rows, in scratch at `place`.
  ConstMatrix transpose_rows(const Task& task, const StoredRows& rows, int64_t place) const {
    const ConstMatrix from = as_matrix(task, rows, operand_copy_);
    kernels<CopyKernels>().for_size(sizeof(T))(task.scratch(place), from.data,
                                               {rows.width, rows.count, from.column, from.row, rows.count});
    return {task.scratch<T>(place), rows.count, 1};
  }
  ConstMatrix transpose_keys(const Task& task, int64_t key_head, int64_t visible) const {
    return transpose_rows(task, in.rows(task, key_input, key_head, visible), transposed_keys_);
  }

  /// `c = a b`, or `c += a b`. If it `is_guarded`, a zero of `a` gives zero with an inf or a NaN of `b` too.
  void multiply(const Task& task, std::array<int64_t, 3> mnk, ConstMatrix a, ConstMatrix b, Matrix c, bool adds,
                bool is_guarded) const {
    const auto [rows, columns, depth] = mnk;
    const ConstMatrix right = is_guarded ? finite_part(task, b, depth, columns) : b;
    gemm_({rows, columns, depth, a.row, a.column, right.row, right.column, c.row, adds}, a.data, right.data, c.data,
          task.scratch());
    for (int64_t k = 0; is_guarded && k < depth; ++k) {
      for (int64_t j = 0; j < columns; ++j) {
        if (std::isfinite(b.at(k, j))) continue;
        for (int64_t i = 0; i < rows; ++i) {
          if (a.at(i, k) != 0) c.at(i, j) += a.at(i, k) * b.at(k, j);
        }
      }
    }
  }

  /// Calls `visit(options, block)` with the softmax weights of each block of the queries of `head` in `range`. The
  /// visitor must apply dropout itself.
  template <class Visit>
  void for_each_block(const Task& task, int64_t head, std::array<int64_t, 2> range, ConstMatrix transposed_keys,
                      bool is_guarded, const Visit& visit) const {
    const HeadOptions<T> options(in, task, head);
    const ConstMatrix queries = in.input(task, query_input, head);
    // Blocks of fewer rows compute less of the masked triangle, which is a large share of a short sequence.
    const int64_t height = in.is_causal && options.keys_seen_by(in.queries) <= 256 ? 16 : most_rows;
    for (int64_t first = range[0]; first < range[1]; first += height) {
      const int64_t rows = std::min(height, range[1] - first);
      const int64_t seen = options.keys_seen_by(first + rows);
      const WeightBlock<T> block = {first, rows, seen, {task.scratch<T>(weights_), seen, 1}};
      multiply(task, {rows, seen, in.width}, queries.from_row(first), transposed_keys, block.weights, false, false);
      scores_to_weights(options, block, is_guarded);
      visit(options, block);
    }
  }

  static bool is_finite_matrix(Matrix packed, int64_t rows) {
    return are_finite(dtype_of<T>, packed.data, rows * packed.row);
  }

  AttentionOperands<T> in;
  const SoftmaxKernels* softmax;

 private:
  ConstMatrix finite_part(const Task& task, ConstMatrix b, int64_t rows, int64_t columns) const {
    const Matrix finite = {task.scratch<T>(operand_copy_), columns, 1};
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) finite.at(i, j) = std::isfinite(b.at(i, j)) ? b.at(i, j) : 0;
    }
    return finite;
  }

  void scores_to_weights(const HeadOptions<T>& options, const WeightBlock<T>& block, bool is_guarded) const {
    static_assert(most_rows <= 64);
    std::uint64_t fully_masked = 0;  // One bit for each query that sees no key.
    block.for_each_row(block.weights, [&](const ScoreRow<T>& scores) {
      fully_masked |= static_cast<std::uint64_t>(!options.bias_and_hide(scores)) << (scores.query - block.first);
    });
    softmax->loop(dtype_of<T>, SoftmaxResult::probabilities)(block.weights.data, block.weights.data, block.rows,
                                                             block.seen, nullptr, in.softmax_scale());
    if (is_guarded) block.for_each_row(block.weights, [&](const ScoreRow<T>& row) { options.clear_hidden(row); });
    for (int64_t row = 0; fully_masked >> row != 0; ++row) {
      if ((fully_masked >> row & 1) != 0) std::fill_n(block.weights.from_row(row).data, block.seen, T(0));
    }
  }

  GemmFunction gemm_;
  int64_t transposed_keys_, weights_, operand_copy_;
};

}  // namespace symgrad::detail
