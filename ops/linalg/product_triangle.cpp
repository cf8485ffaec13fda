#include "product_triangle.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../array/pad.hpp"
#include "../op_table.hpp"
#include "factorize/matrix_kernel.hpp"
#include "matrix_ops.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// Each task computes the part of one block column that is inside the triangle.
class ProductTriangleKernel final : public MatrixKernel {
 public:
  static constexpr int64_t block_columns = 128;

  explicit ProductTriangleKernel(const PrepareContext& c)
      : MatrixKernel(c.dtype(0), static_cast<double>(c.shape(0)[-2] * c.shape(0)[-1] * c.output_shape(0)[-1])),
        options_{c.attr<bool>("transpose_a"), c.attr<bool>("transpose_b")},
        is_lower_(c.attr<bool>("lower")),
        blocks_(c.output_shape(0)[-1], block_columns),
        depth_(c.shape(0)[options_.transpose_a ? -2 : -1]) {}

  int64_t steps() const override { return 1; }
  Step step(int64_t /*number*/) const override {
    return {blocks_.count(), product_cost(blocks_.extent, (blocks_.extent + blocks_.width) / 2, depth_)};
  }

  // The tallest block comes first, to balance the threads.
  void run(const MatrixTask& task, int64_t /*step*/, int64_t index) const override {
    const int64_t j = is_lower_ ? index : blocks_.count() - 1 - index;
    const int64_t first = is_lower_ ? blocks_.first(j) : 0;
    const int64_t rows = is_lower_ ? blocks_.extent - first : blocks_.first(j + 1);
    const Matrix a = options_.transpose_a ? task.inputs[0].transposed() : task.inputs[0];
    const Matrix b = options_.transpose_b ? task.inputs[1].transposed() : task.inputs[1];
    const Matrix c = blocks_.columns_of(task.outputs[0], j);
    set_product(c.row_block(first, rows), a.row_block(first, rows), blocks_.columns_of(b, j), task.scratch);
    is_lower_ ? clear_above(c, 1 - first) : clear_below(c, -blocks_.first(j));
  }

 private:
  MatMulOptions options_;
  bool is_lower_;
  Blocks blocks_;
  int64_t depth_;
};

void infer_product_triangle(InferContext& c) {
  for (int i : {0, 1}) c.require_rank_at_least(i, 2);
  const auto extent = [&](int input, bool is_last) { return c.shape(input).end()[is_last ? -1 : -2]; };
  const bool transposes_a = c.attr<bool>("transpose_a");
  const bool transposes_b = c.attr<bool>("transpose_b");
  c.same(extent(0, !transposes_a), extent(1, transposes_b), "the inner dimensions");
  const Extent order = c.same(extent(0, transposes_a), extent(1, !transposes_b), "the rows and columns of the product");
  Extents shape = c.broadcast(with_last_axes(c.shape(0), {}), with_last_axes(c.shape(1), {}));
  shape.append({order, order});
  c.set(0, shape);
}

Output cut_from_whole(const Output& a, const Output& b, MatMulOptions options, bool lower) {
  return band_part(matmul(a, b, options), lower ? -1 : 0, lower ? 0 : -1);
}

Outputs expand_product_triangle(const Node& node) {
  const MatMulOptions options = {node.attr<bool>("transpose_a"), node.attr<bool>("transpose_b")};
  return {cut_from_whole(node.inputs()[0], node.inputs()[1], options, node.attr<bool>("lower"))};
}

const OpDef& product_triangle_op() {
  static const OpDef op = {.name = "MatMulTriangle",
                           .signature = "a: T, b: T -> product: T; T: float",
                           .attrs = {{"transpose_a", false}, {"transpose_b", false}, {"lower", true}},
                           .infer = infer_product_triangle,
                           .prepare = [](PrepareContext& c) { prepare_matrices<ProductTriangleKernel>(c); },
                           .expand = expand_product_triangle,
                           .strided_inputs = true,
                           .engine = Engine{.never_fails = true}};
  return op;
}

}  // namespace

Output triangle_of_product(const Output& a, const Output& b, MatMulOptions options, bool lower) {
  const Extent order = type_of(a).shape.end()[options.transpose_a ? -1 : -2];
  if (known_less(order, 2 * ProductTriangleKernel::block_columns)) return cut_from_whole(a, b, options, lower);
  const Attrs attrs = {{"transpose_a", options.transpose_a}, {"transpose_b", options.transpose_b}, {"lower", lower}};
  return apply_op(product_triangle_op(), {a, b}, attrs)[0];
}

void add_product_triangle_ops(OpTable& ops) { ops.add(product_triangle_op()); }

}  // namespace symgrad::detail
