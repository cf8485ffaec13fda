#include "matmul.hpp"

#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../../autodiff/graph/short_floats.hpp"
#include "../array/dims.hpp"
#include "../array/operands.hpp"
#include "../array/shape.hpp"
#include "../array/views.hpp"
#include "../op_table.hpp"
#include "interleaved_matmul.hpp"
#include "matmul_kernel.hpp"
#include "packed_matmul.hpp"
#include "small_matrices.hpp"

namespace symgrad {
namespace detail {
namespace {

constexpr std::int64_t most_packed_bytes = 1 << 20;

/// The two ops name their flags differently.
struct Flags {
  const char* a;
  const char* b;

  MatMulOptions of(const NodeContext& c) const { return {c.attr<bool>(a), c.attr<bool>(b)}; }
};
constexpr Flags plain_flags = {"transpose_a", "transpose_b"};
constexpr Flags batch_flags = {"adj_x", "adj_y"};

void infer_product(InferContext& c, MatMulOptions options) {
  const auto extent = [&](int input, int from_end) { return c.shape(input)[c.rank(input) - from_end]; };
  const Extent a_inner = extent(0, options.transpose_a ? 2 : 1);
  const Extent b_inner = extent(1, options.transpose_b ? 1 : 2);
  const Extent columns = extent(1, options.transpose_b ? 2 : 1);
  if (known_less(a_inner, b_inner) || known_less(b_inner, a_inner)) {
    const std::string remedy = fmt::format("; b fits with {{.transpose_b = {}}}", !options.transpose_b);
    c.fail("the inner dimensions differ ({} and {}){}", a_inner.value(), b_inner.value(),
           columns == a_inner ? remedy : "");
  }
  Extents shape =
      c.broadcast(Extents(c.shape(0).begin(), c.shape(0).end() - 2), Extents(c.shape(1).begin(), c.shape(1).end() - 2));
  shape.push_back(extent(0, options.transpose_a ? 1 : 2));
  shape.push_back(columns);
  c.set(0, shape);
}

bool matmul_rows(RowContext& c) {
  const MatMulOptions options = plain_flags.of(c);
  if (!options.transpose_a) return rows_of_left_operand(c);
  c.split(0);
  c.split(1);
  c.sum_outputs();
  return !options.transpose_b;
}

// If both operands are transposes with k as their source's axis 0, the product stays out of row phases: its kernel
// splits k instead of the batch.
bool batch_matmul_rows(RowContext& c) {
  const auto sums_over_rows = [&](int input, bool has_depth_last) {
    const std::optional<std::vector<int>> axes = permutation_of(c.node_data().inputs[input]);
    return axes && axes->end()[has_depth_last ? -1 : -2] == 0;
  };
  const MatMulOptions options = batch_flags.of(c);
  return !(sums_over_rows(0, !options.transpose_a) && sums_over_rows(1, options.transpose_b)) && rows_of_batches(c);
}

// Packs a small `b` once. The kernel would otherwise pack it again for every tile of rows and every step of a loop.
std::optional<Outputs> simplify_matmul(const SimplifyContext& c) {
  constexpr std::int64_t least_strided_bytes = 512;  // Shorter rows are read as fast without packing.
  const Output a = c.node.inputs()[0];
  const Output b = c.node.inputs()[1];
  if (c.node.attr<bool>("transpose_a") || !fits_in(type_of(b), most_packed_bytes) || !is_float(b.dtype())) return {};
  if (is_large_widening(Handles::value(b)) || is_large_widening(Handles::value(a))) return {};
  if (!c.node.attr<bool>("transpose_b")) {
    const bool is_strided = b.shape()[1] * size_of(b.dtype()) >= least_strided_bytes && b.shape()[0] > 16;
    return is_strided ? std::optional(Outputs{packed_matmul(a, b)}) : std::nullopt;
  }
  if (b.shape()[0] == 1 || b.shape()[1] == 1) return Outputs{matmul(a, reshape(b, {b.shape()[1], b.shape()[0]}))};
  if (has_at_most(type_of(b), costs::most_small_elements)) return Outputs{matmul(a, transpose(b))};
  return Outputs{packed_matmul(a, transpose(b))};
}

// (aᵀ b)ᵀ = bᵀ a, as for the gradient of a weight that is stored with a row for each output.
std::optional<Output> transposed_product(const Node& product, const std::vector<int>& /*permutation*/) {
  if (!is_transposed_product(product.outputs()[0])) return {};
  return matmul(product.inputs()[1], product.inputs()[0], {.transpose_a = true});
}

std::optional<Output> transposed_batches(const Node& product, const std::vector<int>& permutation) {
  return interleaved_matmul(product, batch_flags.of(NodeContext(Handles::node(product))), permutation);
}

const OpDef& matmul_op() {
  const auto infer = [](InferContext& c) {
    c.require_rank(0, 2);
    c.require_rank(1, 2);
    infer_product(c, plain_flags.of(c));
  };
  static const OpDef op = {
      .name = "MatMul",
      .signature = "a: T, b: T -> product: T; T: signed",
      .attrs = {{plain_flags.a, false}, {plain_flags.b, false}},
      .infer = infer,
      .prepare = [](PrepareContext& c) { prepare_matmul(c, product_of_inputs(c, plain_flags.of(c))); },
      .strided_inputs = true,
      .rows = matmul_rows,
      .simplify = simplify_matmul,
      .engine = Engine{.lower = [](LowerContext& c) { return lower_product(c, plain_flags.of(c)); },
                       .lanes = matmul_rows,
                       .transposed = transposed_product,
                       .never_fails = true,
                       .widens_inputs = 0b11}};
  return op;
}

const OpDef& batch_matmul_op() {
  const auto infer = [](InferContext& c) {
    c.require_rank_at_least(0, 2);
    c.require_rank_at_least(1, 2);
    infer_product(c, batch_flags.of(c));
  };
  static const OpDef op = {
      .name = "BatchMatMulV2",
      .signature = "x: T, y: T -> output: T; T: signed",
      .attrs = {{batch_flags.a, false}, {batch_flags.b, false}},
      .infer = infer,
      .prepare = [](PrepareContext& c) { prepare_matmul(c, product_of_inputs(c, batch_flags.of(c))); },
      .strided_inputs = true,
      .rows = batch_matmul_rows,
      .engine = Engine{.lower = [](LowerContext& c) { return lower_product(c, batch_flags.of(c)); },
                       .lanes = rows_of_batches,
                       .transposed = transposed_batches,
                       .never_fails = true,
                       .widens_inputs = 0b11}};
  return op;
}

}  // namespace

bool is_transposed_product(const Output& value) {
  const Node node = value.node();
  return &node.op() == &matmul_op() && node.attr<bool>(plain_flags.a) && !node.attr<bool>(plain_flags.b);
}

void add_matmul_ops(OpTable& ops) {
  ops.add(matmul_op());
  ops.add(batch_matmul_op());
}

}  // namespace detail

Output matmul(Input a, Input b, MatMulOptions options) {
  const Outputs operands = detail::operands_alike(a, b);
  const int a_rank = operands[0].shape().rank();
  const int b_rank = operands[1].shape().rank();
  if (a_rank == 0 || b_rank == 0) {
    detail::fail("matmul takes vectors and matrices, not the scalar {}; scale with *",
                 to_string(operands[a_rank == 0 ? 0 : 1]));
  }
  if (b_rank == 1) {
    return squeeze(matmul(operands[0], expand_dims(operands[1], 1), {.transpose_a = options.transpose_a}), {-1});
  }
  if (a_rank == 1) {
    return squeeze(matmul(expand_dims(operands[0], 0), operands[1], {.transpose_b = options.transpose_b}), {-2});
  }
  if (a_rank > 2 && b_rank == 2 && !options.transpose_a) {
    // One tall product, whose gradient for `b` is one product too.
    std::vector<Input> extents = detail::dims_of(operands[0], 0, a_rank - 1);
    const Output rows =
        reshape(operands[0], {detail::product_of(extents), detail::dims_of(operands[0], a_rank - 1)[0]});
    const Output product = matmul(rows, operands[1], options);
    extents.push_back(detail::dims_of(product, 1)[0]);
    return reshape(product, extents);
  }
  const bool is_plain = a_rank <= 2 && b_rank <= 2;
  const detail::Flags flags = is_plain ? detail::plain_flags : detail::batch_flags;
  const Attrs attrs = {{flags.a, options.transpose_a}, {flags.b, options.transpose_b}};
  return apply_op(is_plain ? detail::matmul_op() : detail::batch_matmul_op(), operands, attrs)[0];
}

}  // namespace symgrad
