// What the kernels of factorisations and solves share: they take one matrix of a batch at a time, in float64.
#pragma once

#include "../../autodiff/graph/infer_context.hpp"
#include "../../autodiff/graph/prepare_context.hpp"
#include "factorize/factorize.hpp"

namespace symgrad::detail {

/// The order of the square matrices in input 0.
Extent infer_order(const InferContext& c);

/// One matrix of the batch, with its right-hand sides in a task's scratch memory.
struct System {
  const Task& task;
  DType dtype;  // Of the outputs.
  std::int64_t number;
  DenseMatrix a, b;

  void store(const DenseMatrix& result, int output = 0) const;

  ///@{
  /// For an `a` that holds L and U. A pivot of 0 is an error for a solve. `sign` is that of the exchanges of rows.
  void require_invertible() const;
  void store_log_determinant(double sign) const;
  ///@}
};

/// Finds the matrices of a strided input whose batch may broadcast.
struct MatrixSource {
  MatrixSource(const PrepareContext& c, int input, const Dims& whole_batch, bool transposes);

  /// Row `i` of `target` is row `rows[i]` of the matrix, if they are given.
  void load(const System& system, const DenseMatrix& target, const double* rows = nullptr) const;

  int input;
  DType dtype;
  Dims batch;
  Dims steps;
  std::int64_t row_step, column_step;
};

/// The cost of one matrix, if `depth` products go into each of its elements.
double system_cost(std::int64_t order, std::int64_t depth);

struct SystemKernel {
  void (*solve)(const System& system);
  bool transposes = false;
  bool has_sides = true;  // As many as the result has columns. Input 1, if there is one, fills them.
  int result_axes = 2;
};

/// Runs the kernel on a copy of each matrix of input 0.
void prepare_systems(PrepareContext& c, const SystemKernel& kernel);

}  // namespace symgrad::detail
