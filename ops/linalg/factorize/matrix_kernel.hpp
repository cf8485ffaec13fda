// How an algorithm for one matrix becomes the kernel of an op on a batch of them.
#pragma once

#include <array>
#include <optional>

#include "../../../autodiff/graph/prepare_context.hpp"
#include "matrix.hpp"

namespace symgrad::detail {

/// float32 matrices of up to this order are computed in float64, for accuracy. Larger ones stay in float32, for speed.
inline constexpr std::int64_t most_widened_order = 256;

inline DType widened(DType dtype, std::int64_t order) { return order <= most_widened_order ? DType::float64 : dtype; }

/// Reserved memory for a matrix of the working dtype.
struct MatrixPlace {
  bool is_shared;
  std::int64_t offset;
  std::int64_t rows, columns, row_step;
};

/// What a task of a `MatrixKernel` sees: one matrix of each operand, and its memory.
struct MatrixTask {
  std::array<Matrix, 3> inputs;
  std::array<Matrix, 4> outputs;
  DType dtype;
  std::byte* shared_memory;
  std::byte* own_memory;
  std::byte* scratch;  // For products.

  Matrix operator[](const MatrixPlace& place) const {
    return {(place.is_shared ? shared_memory : own_memory) + place.offset, dtype, place.rows, place.columns,
            place.row_step};
  }
};

/// An algorithm on one matrix, as a sequence of steps that each consist of independent tasks. The steps depend only on
/// the matrix's shape, so its result has the same bits in any batch and on any number of threads.
class MatrixKernel {
 public:
  struct Step {
    std::int64_t tasks;
    double cost;
  };

  virtual std::int64_t steps() const = 0;
  virtual Step step(std::int64_t number) const = 0;
  virtual void run(const MatrixTask& task, std::int64_t step, std::int64_t index) const = 0;

  /// All operands are matrices, and the batches of the inputs broadcast to that of the outputs. In a large batch, each
  /// thread takes whole matrices. In a small one, the threads share the tasks of each step.
  void add_stages(PrepareContext& c) const;

 protected:
  /// `flops` are those for one matrix.
  MatrixKernel(DType working_dtype, double flops) : dtype_(working_dtype), flops_(flops) {}
  ~MatrixKernel() = default;

  DType working_dtype() const { return dtype_; }
  /// `shared` memory lasts through all steps on one matrix. `own` memory is private to a task; it is reserved on every
  /// thread, so keep it small.
  MatrixPlace shared(std::int64_t rows, std::int64_t columns) { return reserve(true, rows, columns); }
  MatrixPlace own(std::int64_t rows, std::int64_t columns) { return reserve(false, rows, columns); }
  /// Rough nanoseconds for the product of an `m` by `k` and a `k` by `n` matrix.
  double product_cost(std::int64_t m, std::int64_t n, std::int64_t k) const;

 private:
  MatrixPlace reserve(bool is_shared, std::int64_t rows, std::int64_t columns);

  DType dtype_;
  double flops_;
  std::int64_t shared_bytes_ = 0;
  std::int64_t own_bytes_ = 0;
};

/// Makes a `Kernel(c, arguments...)` that lasts as long as its stages, and adds those.
template <class Kernel, class... Arguments>
void prepare_matrices(PrepareContext& c, const Arguments&... arguments) {
  c.array<std::optional<Kernel>>(1)[0].emplace(c, arguments...).add_stages(c);
}

/// An extent, cut into blocks of one width and a shorter last one. An extent of 0 has one empty block.
struct Blocks {
  std::int64_t extent;
  std::int64_t width;

  Blocks(std::int64_t extent, std::int64_t most_width)
      : extent(extent), width(std::max<std::int64_t>(1, std::min(extent, most_width))) {}

  std::int64_t count() const { return std::max<std::int64_t>(1, ceil_div(extent, width)); }
  std::int64_t first(std::int64_t block) const { return std::min(block * width, extent); }
  std::int64_t size(std::int64_t block) const { return first(block + 1) - first(block); }

  Matrix rows_of(const Matrix& a, std::int64_t block) const { return a.row_block(first(block), size(block)); }
  Matrix columns_of(const Matrix& a, std::int64_t block) const { return a.column_block(first(block), size(block)); }
  Matrix tile_of(const Matrix& a, std::int64_t i, std::int64_t j) const { return rows_of(columns_of(a, j), i); }
};

}  // namespace symgrad::detail
