#include "matrix_kernel.hpp"

#include "../../../autodiff/cpu/gemm.hpp"
#include "../../../autodiff/cpu/tiling.hpp"
#include "../../item_memory.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// The shapes and strides by which a task finds one matrix of each operand.
struct MatrixOperands {
  struct Operand {
    Matrix matrix;
    Dims strides;
  };

  Dims shape;  // Of output 0.
  int inputs = 0;
  std::span<Operand> operands;

  void describe(const PrepareContext& c) {
    shape = c.output_shape(0).dims();
    inputs = c.inputs();
    operands = c.array<Operand>(c.inputs() + c.outputs());
    for (int i = 0; i < std::ssize(operands); ++i) {
      const Shape& own = c.shape(i);
      const Dims& strides = c.strides(i);
      operands[i] = {{nullptr, c.dtype(i), own[-2], own[-1], strides.end()[-2], strides.back()},
                     broadcast_strides(own, strides, c.output_shape(0))};
    }
  }

  void find(const Task& task, int64_t number, MatrixTask& found) const {
    for (int i = 0; i < std::ssize(operands); ++i) {
      Matrix& matrix = i < inputs ? found.inputs[i] : found.outputs[i - inputs];
      matrix = operands[i].matrix;
      // A Matrix is never const, but nothing writes to an input.
      matrix.data = i < inputs ? const_cast<std::byte*>(task.input(i)) : task.output(i - inputs);
      matrix.data += offset_of(number, shape, shape.size() - 2, operands[i].strides) * size_of(matrix.dtype);
    }
  }
};

bool has_results(const PrepareContext& c) {
  for (int i = 0; i < c.outputs(); ++i) {
    if (c.output_shape(i).elements() > 0) return true;
  }
  return false;
}

}  // namespace

double MatrixKernel::product_cost(int64_t m, int64_t n, int64_t k) const {
  // The factor allows for the blocks being smaller than those of a plain product.
  return 1.3 * Gemm{m, n, k, 0, 0, 0, 0, 0}.cost(dtype_);
}

// Aligns long rows to cache lines, and pads a stride that would map all rows to a few cache sets.
MatrixPlace MatrixKernel::reserve(bool is_shared, int64_t rows, int64_t columns) {
  int64_t row_bytes = columns * size_of(dtype_);
  if (row_bytes > alignment / 2) row_bytes = round_up(row_bytes, alignment);
  if (row_bytes % 1024 == 0) row_bytes += alignment;
  int64_t& total = is_shared ? shared_bytes_ : own_bytes_;
  const int64_t offset = std::exchange(total, total + round_up(rows * row_bytes, alignment));
  return {is_shared, offset, rows, columns, row_bytes / size_of(dtype_)};
}

void MatrixKernel::add_stages(PrepareContext& c) const {
  if (!has_results(c)) return;
  MatrixOperands* operands = c.array<MatrixOperands>(1).data();
  operands->describe(c);
  const int64_t count = product(c.output_shape(0), 0, c.output_shape(0).rank() - 2);
  c.count_flops(flops_ * static_cast<double>(count));
  c.scratch(gemm_scratch_bytes);
  const int64_t own_offset = c.scratch(own_bytes_);
  const auto start = [=, this](const Task& task, MatrixTask& matrices) {
    matrices.dtype = dtype_;
    matrices.own_memory = task.scratch(own_offset);
    matrices.scratch = task.scratch();
  };

  const std::span<Step> all_steps = c.array<Step>(steps());
  double cost = 0;
  for (int64_t s = 0; s < steps(); ++s) cost += (all_steps[s] = step(s)).cost;
  const ItemMemory shared_memory(c, count, shared_bytes_);
  // Many matrices go to the threads whole, which needs no barriers and keeps each in one thread's cache.
  const bool are_many = count >= ItemMemory::least_in_scratch;
  if (are_many || std::ranges::max(all_steps, {}, &Step::tasks).tasks <= 1) {
    return c.for_ranges(count, cost, [=, this](const Task& task, int64_t first, int64_t last) {
      MatrixTask matrices;
      start(task, matrices);
      matrices.shared_memory = shared_memory.of(task, first);
      for (int64_t number = first; number < last; ++number) {
        operands->find(task, number, matrices);
        for (int64_t s = 0; s < std::ssize(all_steps); ++s) {
          for (int64_t index = 0; index < all_steps[s].tasks; ++index) run(matrices, s, index);
        }
      }
    });
  }
  for (int64_t s = 0; s < steps(); ++s) {
    const int64_t tasks = all_steps[s].tasks;
    c.parallel(count * tasks, static_cast<double>(count) * all_steps[s].cost, [=, this](const Task& task) {
      const int64_t number = task.index() / tasks;
      MatrixTask matrices;
      start(task, matrices);
      matrices.shared_memory = shared_memory.of(task, number);
      operands->find(task, number, matrices);
      run(matrices, s, task.index() % tasks);
    });
  }
}

}  // namespace symgrad::detail
