#include "solve_systems.hpp"

#include <cmath>

#include "../../autodiff/cpu/offsets.hpp"

namespace symgrad::detail {

using std::int64_t;

Extent infer_order(const InferContext& c) {
  c.require_rank_at_least(0, 2);
  return c.same(c.shape(0)[c.rank(0) - 2], c.shape(0).back(), "a square matrix is needed, but the last two extents");
}

void System::store(const DenseMatrix& result, int output) const {
  with_float(dtype, [&]<class T>(T) {
    T* out = task.output<T>(output) + number * result.rows * result.columns;
    for (int64_t row = 0; row < result.rows; ++row) {
      for (int64_t column = 0; column < result.columns; ++column) *out++ = static_cast<T>(result.at(row, column));
    }
  });
}

void System::require_invertible() const {
  for (int64_t i = 0; i < a.rows; ++i) {
    if (a.at(i, i) == 0) task.fail("matrix {} of the batch is not invertible", number);
  }
}

void System::store_log_determinant(double sign) const {
  double log_abs = 0;
  for (int64_t i = 0; i < a.rows; ++i) {
    const double pivot = a.at(i, i);
    sign *= pivot == 0 ? 0 : std::copysign(1.0, pivot);
    log_abs += std::log(std::abs(pivot));
  }
  store({&sign, 1, 1}, 0);
  store({&log_abs, 1, 1}, 1);
}

MatrixSource::MatrixSource(const PrepareContext& c, int input, const Dims& whole_batch, bool transposes)
    : input(input),
      dtype(c.dtype(input)),
      batch(whole_batch),
      steps(Dims::filled(batch.size() + 2 - c.shape(input).rank(), 0)),
      row_step(c.strides(input)[c.shape(input).rank() - (transposes ? 1 : 2)]),
      column_step(c.strides(input)[c.shape(input).rank() - (transposes ? 2 : 1)]) {
  for (int axis = 0; axis < c.shape(input).rank() - 2; ++axis) {
    steps.push_back(c.shape(input)[axis] == 1 ? 0 : c.strides(input)[axis]);
  }
}

void MatrixSource::load(const System& system, const DenseMatrix& target, const double* rows) const {
  const int64_t offset = offset_of(system.number, batch, batch.size(), steps);
  with_float(dtype, [&]<class T>(T) {
    const T* in = system.task.input<T>(input) + offset;
    for (int64_t column = 0; column < target.columns; ++column) {
      for (int64_t row = 0; row < target.rows; ++row) {
        const int64_t source = rows != nullptr ? static_cast<int64_t>(rows[row]) : row;
        target.at(row, column) = in[source * row_step + column * column_step];
      }
    }
  });
}

double system_cost(int64_t order, int64_t depth) {
  return 200 + static_cast<double>(order * order) * (2 + 0.1 * static_cast<double>(depth));
}

void prepare_systems(PrepareContext& c, const SystemKernel& kernel) {
  const Shape& result = c.output_shape(0);
  if (result.elements() == 0) return;
  const Dims batch(result.begin(), result.end() - kernel.result_axes);
  const int64_t order = c.shape(0)[-1];
  const int64_t sides = kernel.has_sides ? result[-1] : 0;
  const int64_t a_place = c.scratch(order * order * size_of(DType::float64));
  const int64_t b_place = c.scratch(order * sides * size_of(DType::float64));
  const MatrixSource a(c, 0, batch, kernel.transposes);
  const MatrixSource b(c, c.inputs() - 1, batch, false);
  const double cost = system_cost(order, order + sides);
  c.for_ranges(product(result, 0, batch.size()), cost, [=](const Task& task, int64_t first, int64_t last) {
    System system = {task,
                     a.dtype,
                     first,
                     {task.scratch<double>(a_place), order, order},
                     {task.scratch<double>(b_place), order, sides}};
    for (; system.number < last; ++system.number) {
      a.load(system, system.a);
      if (b.input == 1) b.load(system, system.b);
      kernel.solve(system);
    }
  });
}

}  // namespace symgrad::detail
