#include "../../../../ops/linalg/einsum.hpp"
#include "../../../../ops/linalg/matmul.hpp"
#include "../../../../ops/linalg/solve.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

Output import_gemm(OnnxNode& n) {
  if (rank_of(n[0]) != 2 || rank_of(n[1]) != 2)
    fail("it needs matrices, not {} and {}", to_string(n[0]), to_string(n[1]));
  const auto scaled = [&](std::string_view name, const Output& x) {
    return n.number(name, 1) == 1 ? x : n.number(name) * x;
  };
  const Output product = scaled("alpha", matmul(n[0], n[1], {n.flag("transA"), n.flag("transB")}));
  return n.has_input(2) && n.number("beta", 1) != 0 ? product + scaled("beta", n[2]) : product;
}

constexpr Adapter product_table[] = {
    {"Det", [](OnnxNode& n) { return determinant(n[0]); }},
    {"Einsum", [](OnnxNode& n) { return einsum(n.text("equation"), n.inputs()); }, Adapter::any_count, "equation"},
    {"Gemm", import_gemm, 3, "alpha beta transA transB"},
    {"MatMul", [](OnnxNode& n) { return matmul(n[0], n[1]); }, 2},
};

}  // namespace

Adapters product_adapters() { return product_table; }

}  // namespace symgrad::detail::onnx_import
