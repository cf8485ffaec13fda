// What the ops of this folder share: their operands are batches of matrices, which their kernels take one at a time.
#pragma once

#include "../../item_memory.hpp"
#include "../matrix_ops.hpp"
#include "kernels/team.hpp"

namespace symgrad::detail::spectral {

/// One matrix of the batch, and the means to work on it.
struct Work {
  const Task& task;
  DType dtype;  // The dtype of input 0.
  int64_t number;
  const Team& team;
  Memory memory;

  ///@{
  /// Copy this matrix of an input to `a`, or `a` to this matrix of an output. If `transposed`, `a` holds the transpose,
  /// which is the faster copy, since `a` is column-major.
  void load(int input, const Matrix& a, bool transposed) const;
  void store(int output, DType output_dtype, const Matrix& a, bool transposed) const;
  ///@}
};

struct WorkPlan {
  int64_t memory;  // In doubles.
  double flops;
  double cost;
};

/// Calls `function(work)` for each matrix of input 0. Each thread takes whole matrices, unless there are only a few
/// large ones: then all threads work on one at a time.
template <class Function>
void for_each_matrix(PrepareContext& c, const WorkPlan& plan, const Function& function) {
  constexpr int64_t least_shared_batch = 4;
  constexpr double least_shared_matrix_cost = 500'000;
  const int64_t count = product(c.shape(0), 0, c.shape(0).rank() - 2);
  const int64_t bytes = round_up(plan.memory, Memory::padding) * size_of(DType::float64);
  const DType dtype = c.dtype(0);
  const auto run = [=](const Task& task, int64_t first, int64_t last, const Team& team, double* memory) {
    for (int64_t number = first; number < last; ++number)
      function(Work{task, dtype, number, team, Memory(memory, plan.memory)});
  };
  c.count_flops(static_cast<double>(count) * plan.flops);
  if (count == 0) return;
  if (count < least_shared_batch && plan.cost >= least_shared_matrix_cost) {
    const int64_t for_products = c.workspace(Team::most_parts * gemm_scratch_bytes);
    const int64_t place = c.workspace(bytes);
    return drive(c, [=](const Task& task) {
      run(task, 0, count, Team(pool_of(task), task.workspace(for_products)), task.workspace<double>(place));
    });
  }
  const int64_t for_products = c.scratch(gemm_scratch_bytes);
  const ItemMemory memory(c, count, bytes);
  c.for_ranges(count, plan.cost, [=](const Task& task, int64_t first, int64_t last) {
    run(task, first, last, Team(nullptr, task.scratch(for_products)), memory.of<double>(task, first));
  });
}

}  // namespace symgrad::detail::spectral
