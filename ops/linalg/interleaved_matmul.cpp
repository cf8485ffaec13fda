// The result and the left operand have their rows at `row_axis`, among the batch axes. The right operand is a plain
// batch of matrices.
#include "interleaved_matmul.hpp"

#include <algorithm>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/cpu/costs.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../array/views.hpp"
#include "matmul_kernel.hpp"

namespace symgrad::detail {
namespace {

int row_axis_of(const NodeContext& c) { return static_cast<int>(c.attr<std::int64_t>("row_axis")); }

void infer_interleaved(InferContext& c) {
  const int row_axis = row_axis_of(c);
  const Extents& b = c.shape(1);
  Extents batch(c.shape(0).begin(), c.shape(0).end() - 1);
  batch.erase(row_axis);
  c.same(c.shape(0).back(), b[b.size() - 2], "the inner dimensions");
  Extents shape = c.broadcast(batch, Extents(b.begin(), b.end() - 2));
  shape.insert(row_axis, c.shape(0)[row_axis]);
  shape.push_back(b.back());
  c.set(0, shape);
}

void prepare_interleaved(PrepareContext& c) {
  const int row_axis = row_axis_of(c) - c.shape(0).rank();
  prepare_matmul(c, product_of_inputs(c, {}, row_axis), 1, row_axis);
}

const OpDef& interleaved_op() {
  static const OpDef op = {
      .name = "InterleavedMatMul",
      .signature = "a: T, b: T -> product: T; T: signed",
      .attrs = {required_attr<std::int64_t>("row_axis")},
      .infer = infer_interleaved,
      .prepare = prepare_interleaved,
      .strided_inputs = true,
      .rows = [](RowContext& c) { return row_axis_of(c) == 0 ? rows_of_left_operand(c) : rows_of_batches(c); },
      .engine = Engine{.never_fails = true, .widens_inputs = 0b11}};
  return op;
}

}  // namespace

std::optional<Output> interleaved_matmul(const Node& product, MatMulOptions options, std::vector<int> permutation) {
  Output a = product.inputs()[0];
  Output b = product.inputs()[1];
  const ValueType& type = Handles::node(product).outputs[0];
  const int columns = type.shape.size() - 1;
  const int rows = columns - 1;
  if (a.shape().rank() != b.shape().rank() || has_at_most(type, costs::most_small_elements)) return {};
  if (permutation.back() < rows || permutation[rows] >= rows) return {};

  // A product writes its columns contiguously. If the transpose wants its rows last instead, use (A B)ᵀ = Bᵀ Aᵀ.
  if (permutation.back() == rows) {
    std::swap(a, b);
    options = {!options.transpose_b, !options.transpose_a};
    std::ranges::iter_swap(std::ranges::find(permutation, columns), permutation.end() - 1);
  }
  const std::int64_t row_axis = std::ranges::find(permutation, rows) - permutation.begin();
  std::vector<int> b_order = with_plain_rows(permutation, static_cast<int>(row_axis) - type.shape.size());
  if (options.transpose_a) std::swap(permutation[row_axis], permutation.back());
  if (options.transpose_b) std::swap(b_order[rows], b_order[columns]);

  Handles::graph(product).origin = Handles::node(product).origin;
  a = transposed_once(a, permutation);
  b = transposed_once(b, b_order);
  // Copies a right operand with strided columns once, since each tile of rows would otherwise pack it again.
  const std::optional<std::vector<int>> b_axes = permutation_of(Handles::value(b));
  const bool is_shared = row_axis == 0 && fits_in(type_of(b), costs::most_shared_operand_bytes);
  if (is_shared && b_axes && b_axes->back() != columns) b = apply_op(copy_op(), {b})[0];
  return apply_op(interleaved_op(), {a, b}, {{"row_axis", row_axis}})[0];
}

}  // namespace symgrad::detail
