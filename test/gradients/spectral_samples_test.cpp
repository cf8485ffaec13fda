#include <symgrad/ops/op_table.hpp>

#include "samples.hpp"

namespace symgrad::test {
namespace spectral_samples {
namespace {

using X = const Outputs&;

Output symmetric(const Output& a) { return a + matrix_transpose(a); }

Output joined(const Outputs& parts) {
  Outputs flat;
  for (const Output& part : parts) flat.push_back(reshape(part, {element_count(part)}));
  return concat(flat, 0);
}

Output all_of_op(std::string_view name, const Output& a, Attrs attrs = {}) {
  return joined(apply_op(*detail::standard_ops().find(name), {a}, std::move(attrs)));
}

GradientSample singular(Shape shape, Attrs attrs = {}) {
  return {"Svd", {std::move(shape)}, [=](X x) { return all_of_op("Svd", x[0], attrs); }};
}

GradientSample slope_of_singular_values(Shape shape) {
  return {"SpectralGrad", {std::move(shape)}, [](X x) { return gradients(sin(svd(x[0]).s), {x[0]})[0].dense(); }};
}

GradientSample penalised(const Shape& a, const Shape& b) {
  return {"MatrixSolveLs", {a, b, {}}, [](X x) { return op_named("MatrixSolveLs", {x[0], x[1], 1 + square(x[2])}); }};
}

const AddSamples decompositions = {
    {"SelfAdjointEigV2", {{2, 3, 3}}, [](X x) { return all_of_op("SelfAdjointEigV2", symmetric(x[0])); }},
    {"SelfAdjointEigV2",
     {{3, 3}},
     [](X x) { return op_named("SelfAdjointEigV2", {symmetric(x[0])}, {{"compute_v", false}}); }},
    singular({2, 3, 3}),
    singular({4, 2}),
    singular({2, 4}),
    singular({3, 2}, {{"full_matrices", true}}),
    singular({2, 3}, {{"compute_uv", false}}),
    {"SpectralGrad", {{2, 3, 3}}, [](X x) { return gradients(sin(eigh(symmetric(x[0])).values), {x[0]})[0].dense(); }},
    slope_of_singular_values({3, 2}),
    slope_of_singular_values({2, 3}),
};

const AddSamples matrix_functions = {
    {"MatrixExponential", {{2, 3, 3}}, [](X x) { return matrix_exp(x[0]); }, {-1, 1}},
    {"MatrixExponentialDerivative",
     {{2, 2}, {2, 2}},
     [](X x) { return op_named("MatrixExponentialDerivative", x); },
     {-1, 1}},
    {"MatrixSolveLs", {{4, 2}, {4}}, [](X x) { return least_squares(x[0], x[1]); }},
    penalised({2, 3, 2}, {2, 3, 1}),
    penalised({2, 3}, {2, 2}),
    {"BroadcastMatrixSolveLs", {{2, 1, 2, 3}, {3, 2, 2}}, [](X x) { return least_squares(x[0], x[1]); }},
    {"PseudoInverseProduct", {{4, 2}, {2, 3}, {4, 1}}, [](X x) { return least_squares(matmul(x[0], x[1]), x[2]); }},
};

const AddSamples written_diagonals = {
    {"MatrixDiagV3", {{2, 3}, {}}, [](X x) { return op_named("MatrixDiagV3", {x[0], 1, -1, -1, x[1]}); }},
    {"MatrixSetDiagV3", {{2, 3, 4}, {2, 3}}, [](X x) { return op_named("MatrixSetDiagV3", {x[0], x[1], 0}); }},
};

}  // namespace
}  // namespace spectral_samples
}  // namespace symgrad::test
