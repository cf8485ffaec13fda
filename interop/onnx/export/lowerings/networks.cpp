// Products, activations, norms and losses, in the forms that engines have kernels for or know how to fuse.
#include <numbers>

#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/elementwise/activation_constants.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/linalg/diagonal.hpp"
#include "../../../../ops/nn/softmax.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {
namespace {

// ONNX Runtime cannot broadcast to a batch of no matrices, unless the right operand is a single one.
bool may_broadcast_to_nothing(const Call& c) {
  const Extents& result = type_of(c.out).shape;
  for (const Output& operand : c.in) {
    const Extents& own = type_of(operand).shape;
    for (int back = 3; back <= result.size() && rank_of(c.in[1]) > 2; ++back) {
      const Extent extent = result[result.size() - back];
      if (!known_less(0, extent) && (back > own.size() || !(own[own.size() - back] == extent))) return true;
    }
  }
  return false;
}

Output product_with_transposes(const Call& c, const char* first_flag, const char* second_flag) {
  const bool flags[] = {c.node.attr<bool>(first_flag), c.node.attr<bool>(second_flag)};
  if (rank_of(c.in[0]) == 2 && rank_of(c.in[1]) == 2 && is_float(c.out.dtype())) {
    return c.onnx("Gemm", c.in, {{"transA", std::int64_t{flags[0]}}, {"transB", std::int64_t{flags[1]}}});
  }
  Outputs in = c.in;
  for (const int i : {0, 1}) {
    if (may_broadcast_to_nothing(c)) in[i] = with_batch_of(in[i], c.in[1 - i]);
    if (flags[i]) in[i] = matrix_transpose(in[i]);
    in[i] = kept_from_fusion(in[i]);
  }
  return c.onnx("MatMul", in);
}

bool is_float32(const Call& c) { return c.out.dtype() == DType::float32; }

Output lower_leaky_relu(const Call& c) {
  const auto alpha = c.node.attr<double>("alpha");
  if (is_float32(c)) return c.onnx("LeakyRelu", c.in, {{"alpha", alpha}});
  return where(c.in[0] > 0, c.in[0], c.in[0] * alpha);
}

Output lower_softplus(const Call& c) {
  return is_float32(c) ? c.onnx("Softplus") : relu(c.in[0]) + log1p(exp(-abs(c.in[0])));
}

Output lower_relu6(const Call& c) {
  if (!is_float(c.out.dtype())) return c.expanded();
  return c.onnx("Clip", {c.in[0], Input(0).output_like(c.in[0]), Input(6).output_like(c.in[0])});
}

// erf(x / √2) + 1. ONNX Runtime's Erf turns NaN into 1, but the callers' product with x restores it.
Output erf_plus_one(const Output& x) {
  const Output scaled = x / std::numbers::sqrt2;
  return (x.dtype() == DType::float32 ? onnx_like(scaled, "Erf", {scaled}) : erf(scaled)) + 1;
}

// In float64, ONNX Runtime's op does not give NaN for the whole of a row that holds inf.
Output lower_log_softmax(const Call& c) {
  if (is_float32(c)) return c.onnx("LogSoftmax");
  const ReduceOptions along_rows = {.axes = {-1}, .keep_dims = true};
  const Output shifted = c.in[0] - reduce_max(c.in[0], along_rows);
  return shifted - log(reduce_sum(exp(shifted), along_rows));
}

Output lower_gelu(const Call& c) {
  const Output& x = c.in[0];
  return x * sigmoid(x * (2 * gelu_linear + 2 * gelu_cubic * square(x)));
}

Output lower_gelu_erf_grad(const Call& c) {
  const Output x = clip_by_value(c.in[1], -gate_limit, gate_limit);
  return multiply_no_nan(0.5 * erf_plus_one(x) + x * normal_peak * exp(-0.5 * square(x)), c.in[0]);
}

// The second output, the scales, comes from the expansion: ONNX Runtime drops it when it fuses an Add into the op.
Outputs lower_standardize(const Call& c) {
  Outputs results = c.node.op().expand(c.node);
  if (!is_float32(c)) return results;
  const Output gain = broadcast_to(Input(1).output_like(c.in[0]), dims_of(c.in[0], rank_of(c.in[0]) - 1));
  results[0] = c.onnx("LayerNormalization", {c.in[0], gain}, {{"epsilon", c.node.attr<double>("epsilon")}});
  return results;
}

Outputs lower_sparse_cross_entropy(const Call& c) {
  const Output logarithms = log_softmax(c.in[0]);
  const Output labels = expand_dims(as_int64(c.in[1]), 1);
  const Output is_label = equal(labels, range(0, dim(logarithms, 1)));
  return {-squeeze(gather_in_lines(logarithms, labels), {1}), exp(logarithms) - cast(is_label, c.out.dtype())};
}

}  // namespace

std::span<const NamedLowering> network_lowerings() {
  using C = const Call&;
  static const NamedLowering table[] = {
      {"MatMul", +[](C c) { return product_with_transposes(c, "transpose_a", "transpose_b"); }},
      {"BatchMatMulV2", +[](C c) { return product_with_transposes(c, "adj_x", "adj_y"); }},
      {"Relu", +[](C c) { return is_float(c.out.dtype()) ? c.onnx("Relu") : maximum(c.in[0], 0); }},
      {"Relu6", lower_relu6},
      {"LeakyRelu", lower_leaky_relu},
      {"LeakyReluGrad", +[](C c) { return where(c.in[1] > 0, c.in[0], c.in[0] * c.node.attr<double>("alpha")); }},
      {"Elu", +[](C c) { return is_float32(c) ? c.onnx("Elu") : where(c.in[0] < 0, expm1(c.in[0]), c.in[0]); }},
      {"EluGrad", +[](C c) { return where(c.in[1] < 0, (c.in[1] + 1) * c.in[0], c.in[0]); }},
      {"Selu", +[](C c) { return is_float32(c) ? c.onnx("Selu") : c.expanded(); }},
      {"Softplus", lower_softplus},
      {"Silu", +[](C c) { return c.in[0] * sigmoid(c.in[0]); }},
      {"Gelu", lower_gelu},
      {"GeluErf", +[](C c) { return c.in[0] * erf_plus_one(c.in[0]) * 0.5; }},
      {"GeluErfGrad", lower_gelu_erf_grad},
      {"Softmax", "Softmax"},
      {"LogSoftmax", lower_log_softmax},
      {"Standardize", lower_standardize},
      {"SparseSoftmaxCrossEntropyWithLogits", lower_sparse_cross_entropy}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
