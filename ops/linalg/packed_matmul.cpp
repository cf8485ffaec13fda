#include "packed_matmul.hpp"

#include "../../autodiff/cpu/block_copy.hpp"
#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../array/shape.hpp"
#include "matmul_kernel.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

constexpr int64_t many_rows = 192;

int64_t panel_columns(DType dtype) { return kernels<GemmKernels>().panel_bytes / size_of(dtype); }

// Panels and PackedMatMul must agree on this. If the left operand has few rows, `b` is read in place, and its panels
// are never written.
bool is_worth_packing(const PrepareContext& c, int b) {
  const int64_t rows = c.ints(b + 1)[0].value();
  return rows >= many_rows || (rows > 1 && c.strides(b)[1] != 1);
}

void infer_panels(InferContext& c) {
  const int64_t width = panel_columns(c.dtype(0));
  c.scalar(1);
  c.set(0, {floor_div(c.shape(0)[1] + (width - 1), width), c.shape(0)[0], width});
}

void prepare_panels(PrepareContext& c) {
  if (!is_worth_packing(c, 0)) return;
  const int64_t size = size_of(c.dtype(0));
  const int64_t columns = c.shape(0)[1];
  const Block panel = {c.shape(0)[0], c.output_shape(0)[2], c.strides(0)[0], c.strides(0)[1], c.output_shape(0)[2]};
  const auto copy = kernels<CopyKernels>().for_size(size);
  const double cost = 0.1 * static_cast<double>(panel.rows * panel.columns * size);
  c.for_ranges(c.output_shape(0)[0], cost, [=](const Task& task, int64_t first, int64_t last) {
    for (int64_t column = first * panel.columns; column < last * panel.columns; column += panel.columns) {
      Block block = panel;
      block.columns = std::min(panel.columns, columns - column);
      copy(task.output(0) + column * panel.rows * size, task.input(0) + column * panel.from_column * size, block);
    }
  });
}

void infer_packed_product(InferContext& c) {
  c.same(c.shape(0)[1], c.shape(1)[0], "the inner dimensions");
  c.scalar(2);
  c.set(0, {c.shape(0)[0], c.shape(1)[1]});
}

void prepare_packed_product(PrepareContext& c) {
  Gemm product = product_of_inputs(c, {});
  if (!is_worth_packing(c, 1) || product.k == 0) return prepare_matmul(c, product);
  product.b_row = c.shape(3)[2];
  product.b_column = 1;
  product.b_panel = product.k * product.b_row;
  prepare_matmul(c, product, 3);
}

}  // namespace

Output packed_matmul(const Output& a, const Output& b) {
  static const OpDef panels = {.name = "Panels",
                               .signature = "b: T, rows: int64 -> panels: T; T: float",
                               .infer = infer_panels,
                               .prepare = prepare_panels,
                               .strided_inputs = true,
                               .engine = Engine{.never_fails = true}};
  static const OpDef product = {.name = "PackedMatMul",
                                .signature = "a: T, b: T, rows: int64, panels: T -> product: T; T: float",
                                .infer = infer_packed_product,
                                .prepare = prepare_packed_product,
                                .strided_inputs = true,
                                .rows = rows_of_left_operand,
                                .engine = Engine{.never_fails = true}};
  // Inside a body, the row count must not depend on `a`, or the packing could not be hoisted out of the loop.
  const bool is_repeated = Handles::graph(a).open_bodies > 0 || a.shape()[0] >= many_rows;
  const Output rows = is_repeated ? a.graph().constant(Tensor::scalar(many_rows)) : dim(a, 0);
  return apply_op(product, {a, b, rows, apply_op(panels, {b, rows})[0]})[0];
}

}  // namespace symgrad::detail
