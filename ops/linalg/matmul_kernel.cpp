#include "matmul_kernel.hpp"

#include "../../autodiff/cpu/costs.hpp"
#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/cpu/gemm.hpp"
#include "../../autodiff/cpu/offsets.hpp"
#include "../../autodiff/cpu/tiling.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../../autodiff/graph/partial_sums.hpp"
#include "product_cut.hpp"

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

GemmFunction function_for(const Gemm& whole, DType dtype) {
  if (!is_float(dtype)) return with_index(dtype, []<class T>(T) { return &multiply_integers<T>; });
  const bool widens = is_short_float(whole.a_dtype) || is_short_float(whole.b_dtype);
  return widens ? kernels<WideningGemm>().function_for(whole) : kernels<GemmKernels>().for_dtype(dtype);
}

/// The batch strides of the operands and the result. The last two axes of `shape` are the matrix axes, whose strides
/// are unused.
struct Batches {
  Shape shape;
  Dims a_strides, b_strides, c_strides;
};

Batches batches_of(const PrepareContext& c, int row_axis) {
  const Shape shape = Shape::of(with_plain_rows(c.output_shape(0).dims(), row_axis));
  const Shape a_shape = Shape::of(with_plain_rows(c.shape(0).dims(), row_axis));
  return {.shape = shape,
          .a_strides = broadcast_strides(a_shape, with_plain_rows(c.strides(0), row_axis), shape),
          .b_strides = broadcast_strides(c.shape(1), c.strides(1), shape),
          .c_strides = with_plain_rows(row_major_strides(c.output_shape(0)), row_axis)};
}

// True if k is the outermost axis in memory, as in the gradient of a batch of weights. A thread that takes a range of k
// through all the matrices then reads rows that it has just written, which are still in its cache.
bool has_depth_outermost(const Gemm& whole, const Batches& batches) {
  const int axis = batches.shape.rank() - 3;
  return axis >= 0 && batches.shape[axis] > 1 && batches.a_strides[axis] < whole.a_column &&
         batches.b_strides[axis] < whole.b_row && whole.a_row == 1;
}

}  // namespace

bool fits_in(const ValueType& type, std::int64_t bytes) {
  const int64_t elements = to_shape(type.shape).elements();
  return elements != any && elements <= bytes / size_of(type.dtype);
}

bool rows_of_left_operand(RowContext& c) {
  c.split(0);
  return fits_in(c.node_data().inputs[1].type(), costs::most_shared_operand_bytes);
}

bool rows_of_batches(RowContext& c) {
  if (c.output_shape().size() <= 2) return false;
  for (int i = 0; i < c.inputs(); ++i) {
    if (!c.split_unless_broadcast(i)) return false;
  }
  return splits_any_input(c);
}

Gemm product_of_inputs(const PrepareContext& c, MatMulOptions options, int row_axis) {
  const Shape& shape = c.output_shape(0);
  const auto stride = [&](int input, int axis) { return c.strides(input)[c.shape(input).rank() + axis]; };
  return {.m = shape[row_axis],
          .n = shape[-1],
          .k = c.shape(0)[options.transpose_a ? row_axis : -1],
          .a_row = stride(0, options.transpose_a ? -1 : row_axis),
          .a_column = stride(0, options.transpose_a ? row_axis : -1),
          .b_row = stride(1, options.transpose_b ? -1 : -2),
          .b_column = stride(1, options.transpose_b ? -2 : -1),
          .c_row = product(shape, shape.rank() + row_axis + 1, shape.rank()),
          .a_dtype = c.dtype(0),
          .b_dtype = c.dtype(1)};
}

void prepare_matmul(PrepareContext& c, const Gemm& whole, int right, int row_axis) {
  if (c.output_shape(0).elements() == 0) return;
  const Batches batches = batches_of(c, row_axis);
  const Shape& shape = batches.shape;
  const DType dtype = c.output_dtype(0);
  const int64_t size = size_of(dtype);
  const int64_t a_size = size_of(c.dtype(0));
  const int64_t b_size = size_of(c.dtype(right));
  const GemmFunction multiply = function_for(whole, dtype);
  const int64_t batch = product(shape, 0, shape.rank() - 2);
  const ProductCut cut(whole, dtype, batch, has_depth_outermost(whole, batches) ? SplitK::early : SplitK::as_needed);
  c.scratch(gemm_scratch_bytes);
  c.count_flops(2 * static_cast<double>(shape.elements()) * static_cast<double>(whole.k));
  if (batch * cut.blocks() == 1) {
    c.serial(whole.cost(dtype), [=](const Task& task) {
      multiply(whole, task.input(0), task.input(right), task.output(0), task.scratch());
    });
    return;
  }

  const SummedOutput layers(c, cut.layers());
  c.for_ranges(batch * cut.blocks(), cut.block_cost(), [=](const Task& task, int64_t first, int64_t last) {
    // The items are ordered by layer (a range of k), then by matrix, then by block.
    const int64_t layer_blocks = cut.blocks() / cut.layers();
    int64_t layer = first / layer_blocks / batch;
    int64_t matrix = first / layer_blocks % batch;
    ProductCut::Block block;
    for (int64_t item = first, index = first % layer_blocks; item < last; ++item, ++index) {
      if (index == layer_blocks) {
        index = 0;
        matrix = matrix + 1 < batch ? matrix + 1 : 0;
        layer += matrix == 0 ? 1 : 0;
      }
      if (item == first || matrix == 0 || layer_blocks > 1) block = cut.block(layer * layer_blocks + index, task);
      const auto [a, b, result] = offsets_of(matrix, batches.shape.dims(), batches.shape.rank() - 2, batches.a_strides,
                                             batches.b_strides, batches.c_strides);
      std::byte* out = layers.part(task, block.layer);
      multiply(block.product, task.input(0) + (a + block.a_offset) * a_size,
               task.input(right) + (b + block.b_offset) * b_size, out + (result + block.c_offset) * size,
               task.scratch());
    }
  });
  allow_parts(c);
  layers.add_total_stage(c);
}

}  // namespace symgrad::detail
