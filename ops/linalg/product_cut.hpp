#pragma once

#include "../../autodiff/cpu/gemm.hpp"
#include "../../autodiff/graph/task.hpp"

namespace symgrad::detail {

/// Whether the inner dimension k is split, so that the result is a sum of partial products, called layers. `early`
/// splits it even if there are already enough blocks for the threads.
enum class SplitK : std::uint8_t { never, as_needed, early };

/// Cuts a product that is not empty into blocks, which threads can share.
class ProductCut {
 public:
  /// Offsets count elements from the start of each whole matrix.
  struct Block {
    Gemm product;
    std::int64_t layer;
    std::int64_t a_offset, b_offset, c_offset;
  };

  /// `batch` is how many such products run in parallel.
  ProductCut(const Gemm& whole, DType dtype, std::int64_t batch, SplitK split_k);

  /// The result is the sum of this many products, each over a range of k.
  std::int64_t layers() const { return layers_; }
  std::int64_t blocks() const { return down_ * across_ * layers_; }
  double block_cost() const { return whole_.cost(dtype_) / static_cast<double>(blocks()); }

  /// The task's part of a block. It may be empty.
  Block block(std::int64_t index, const Task& task) const;

 private:
  Gemm whole_;
  DType dtype_;
  std::int64_t column_unit_;   // Columns are cut at multiples of this, so that vectors and panels stay whole.
  std::int64_t rows_, depth_;  // The m and k of a block.
  std::int64_t down_ = 1, across_ = 1, layers_ = 1;
};

}  // namespace symgrad::detail
