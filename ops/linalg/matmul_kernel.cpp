#include "matmul_kernel.hpp"

#include "../../autodiff/compiler/map_kernel.hpp"
#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/cpu/gemm.hpp"
#include "../../autodiff/cpu/reduce.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

template <class T>
void multiply_integers(const Gemm& g, const void* a, const void* b, void* c, std::byte* /*scratch*/) {
  using Wrapping = std::make_unsigned_t<T>;
  for (int64_t row = 0; row < g.m; ++row) {
    auto* out = static_cast<Wrapping*>(c) + row * g.c_row;
    std::fill_n(out, g.n, 0);
    for (int64_t inner = 0; inner < g.k; ++inner) {
      const Wrapping factor = static_cast<const Wrapping*>(a)[row * g.a_row + inner * g.a_column];
      const auto* from = static_cast<const Wrapping*>(b) + inner * g.b_row;
      for (int64_t column = 0; column < g.n; ++column) out[column] += factor * from[column * g.b_column];
    }
  }
}

/// The extents of the part of one product that a task computes.
struct Blocks {
  int64_t rows, columns, depth;
};

// Each block reads its share of both operands afresh, so blocks shrink only while there are too few for the threads.
Blocks choose_blocks(const Gemm& g, DType dtype, int64_t batch) {
  constexpr double least_task_cost = 5000;
  Blocks blocks = {g.m, g.n, std::max<int64_t>(g.k, 1)};
  double cost = g.cost(dtype);
  for (int64_t tasks = batch; tasks < 64 && cost >= 2 * least_task_cost; tasks *= 2, cost /= 2) {
    const int64_t least_rows = tasks < 2 ? 8 : tasks < 4 ? 48 : 384;
    const int64_t least_columns = tasks < 4 ? 64 : 256;
    const bool can_cut_rows = blocks.rows >= 2 * least_rows;
    const bool can_cut_columns = blocks.columns >= 2 * least_columns;
    const int64_t least_depth = std::max<int64_t>((tasks < 4 ? 3 : 8) * std::max(blocks.rows, blocks.columns), 512);
    if (is_float(dtype) && blocks.depth >= least_depth) {
      blocks.depth = ceil_div(blocks.depth, 2);
    } else if (can_cut_columns && (!can_cut_rows || blocks.columns >= blocks.rows)) {
      blocks.columns = round_up(ceil_div(blocks.columns, 2), 64);
    } else if (can_cut_rows) {
      blocks.rows = ceil_div(blocks.rows, 2);
    } else {
      break;
    }
  }
  return blocks;
}

/// Finds the operands of each matrix of the result.
struct Batches {
  Dims extents, a_strides, b_strides;

  std::pair<int64_t, int64_t> offsets(int64_t index) const {
    std::pair<int64_t, int64_t> result;
    for (int axis = extents.size() - 3; axis >= 0; index /= extents[axis--]) {
      result.first += index % extents[axis] * a_strides[axis];
      result.second += index % extents[axis] * b_strides[axis];
    }
    return result;
  }
};

}  // namespace

Gemm product_of_inputs(const PrepareContext& c, MatMulOptions options) {
  const Shape& shape = c.output_shape(0);
  const auto stride = [&](int input, int from_end) { return c.strides(input)[c.shape(input).rank() - from_end]; };
  return {shape[-2],
          shape[-1],
          c.shape(0)[options.transpose_a ? -2 : -1],
          stride(0, options.transpose_a ? 1 : 2),
          stride(0, options.transpose_a ? 2 : 1),
          stride(1, options.transpose_b ? 1 : 2),
          stride(1, options.transpose_b ? 2 : 1),
          shape[-1]};
}

void prepare_matmul(PrepareContext& c, const Gemm& whole, int right) {
  const Shape& shape = c.output_shape(0);
  if (shape.elements() == 0) return;
  const DType dtype = c.dtype(0);
  const int64_t size = size_of(dtype);
  const GemmFunction multiply = is_float(dtype)         ? kernels<GemmKernels>().for_dtype(dtype)
                                : dtype == DType::int32 ? &multiply_integers<std::int32_t>
                                                        : &multiply_integers<int64_t>;
  const int64_t batch = product(shape, 0, shape.rank() - 2);
  const Blocks blocks = choose_blocks(whole, dtype, batch);
  const int64_t down = ceil_div(whole.m, blocks.rows);
  const int64_t across = ceil_div(whole.n, blocks.columns);
  const int64_t layers = std::max<int64_t>(1, ceil_div(whole.k, blocks.depth));
  c.scratch(gemm_scratch_bytes);
  c.count_flops(2 * static_cast<double>(shape.elements()) * static_cast<double>(whole.k));
  if (batch * down * across * layers == 1) {
    c.serial(whole.cost(dtype), [=](const Task& task) {
      multiply(whole, task.input(0), task.input(right), task.output(0), task.scratch());
    });
    return;
  }

  const int64_t elements = shape.elements();
  const int64_t partials = layers > 1 ? c.workspace(layers * elements * size) : 0;
  const Batches batches = {shape.dims(), broadcast_strides(c.shape(0), c.strides(0), shape),
                           broadcast_strides(c.shape(1), c.strides(1), shape)};
  const double cost = whole.cost(dtype) / static_cast<double>(down * across * layers);
  c.for_ranges(batch * layers * down * across, cost, [=](const Task& task, int64_t first, int64_t last) {
    for (int64_t item = first; item < last; ++item) {
      const int64_t column = item % across * blocks.columns;
      const int64_t row = item / across % down * blocks.rows;
      const int64_t layer = item / across / down % layers;
      const int64_t matrix = item / across / down / layers;
      const int64_t inner = layer * blocks.depth;
      const auto [a, b] = batches.offsets(matrix);
      const int64_t b_column = whole.b_panel != 0 ? column / whole.b_row * whole.b_panel : column * whole.b_column;
      Gemm part = whole;
      part.m = std::min(blocks.rows, whole.m - row);
      part.n = std::min(blocks.columns, whole.n - column);
      part.k = std::min(blocks.depth, whole.k - inner);
      std::byte* out = layers > 1 ? task.workspace(partials) + layer * elements * size : task.output(0);
      multiply(part, task.input(0) + (a + row * whole.a_row + inner * whole.a_column) * size,
               task.input(right) + (b + inner * whole.b_row + b_column) * size,
               out + ((matrix * whole.m + row) * whole.n + column) * size, task.scratch());
    }
  });
  if (layers == 1) return;
  const auto add_layers = kernels<ReduceKernels>().loops(Reducer::sum, dtype).columns;
  c.for_ranges(elements, 0.1 * static_cast<double>(layers), [=](const Task& task, int64_t first, int64_t last) {
    add_layers(task.output(0) + first * size, task.workspace(partials) + first * size, last - first, layers, elements);
  });
}

}  // namespace symgrad::detail
