#include "samples.hpp"

namespace symgrad::test {
namespace {

using X = const Outputs&;

// Far from singular, and in need of exchanges of rows.
Output regular(const Output& a) { return a + 5 * reverse(eye(a.graph(), dim(a, -1), a.dtype()), {0}); }
Output dominant(const Output& a) { return a + 5 * eye(a.graph(), dim(a, -1), a.dtype()); }

GradientSample triangular(bool lower, bool adjoint) {
  return {"MatrixTriangularSolve", {{2, 1, 3, 3}, {2, 3, 2}}, [=](X x) {
            return triangular_solve(dominant(x[0]), x[1], {lower, adjoint});
          }};
}

GradientSample both_qr_factors(const Shape& shape) {
  return {"Qr", {shape}, [](X x) {
            const auto [q, r] = qr(x[0]);
            return matmul(sin(q), r * r);
          }};
}

GradientSample summed(const char* equation, std::vector<Shape> shapes) {
  return {"Einsum", std::move(shapes), [=](X x) { return einsum(equation, x); }, {-1, 1}};
}

const AddSamples linear_algebra = {
    {"Cholesky", {{2, 3, 3}}, [](X x) { return cholesky(dominant(matmul(x[0], x[0], {.transpose_b = true}))); }},
    {"MatrixInverse", {{2, 3, 3}}, [](X x) { return inverse(regular(x[0])); }},
    {"MatrixInverse", {{3, 3}}, [](X x) { return op_named("MatrixInverse", {regular(x[0])}, {{"adjoint", true}}); }},
    {"MatrixSolve", {{2, 3, 3}, {2, 3, 2}}, [](X x) { return solve(regular(x[0]), x[1]); }},
    {"MatrixSolve", {{3, 3}, {3, 1}}, [](X x) { return solve(regular(x[0]), x[1], {.adjoint = true}); }},
    {"MatrixSolve", {{2, 1, 3, 3}, {2, 3, 2}}, [](X x) { return solve(regular(x[0]), x[1]); }},
    {"MatrixSolve", {{9, 9}, {2, 9, 1}}, [](X x) { return solve(regular(x[0]), x[1]); }},
    {"MatrixSolveUnchecked",
     {{2, 3, 3}, {3}},
     [](X x) { return solve(regular(x[0]), x[1], {.nan_if_singular = true}); }},
    {"CholeskyGrad", {{2, 3, 3}, {2, 3, 3}}, [](X x) { return op_named("CholeskyGrad", {dominant(x[0]), x[1]}); }},
    {"MatrixTriangularSolve", {{2, 3, 3}, {3}}, [](X x) { return cholesky_solve(dominant(x[0]), x[1]); }},
    {"MatMulTriangle", {{2, 3, 2}, {2, 3}}, [](X x) { return op_named("MatMulTriangle", x); }},
    {"MatMulTriangle",
     {{2, 3}, {3, 2}},
     [](X x) {
       return op_named("MatMulTriangle", x, {{"transpose_a", true}, {"transpose_b", true}, {"lower", false}});
     }},
    both_qr_factors({2, 4, 3}),
    both_qr_factors({3, 3}),
    both_qr_factors({2, 2, 4}),
    {"Qr", {{4, 2}}, [](X x) { return qr(x[0]).r; }},
    {"Qr", {{4, 2}}, [](X x) { return qr(x[0]).q; }},
    triangular(true, false),
    triangular(false, true),
    {"LogMatrixDeterminant", {{2, 3, 3}}, [](X x) { return log_determinant(regular(x[0])).log_abs; }},
    {"MatrixDeterminant", {{3, 3}}, [](X x) { return determinant(regular(x[0]) / 5); }},
    {"MatrixCofactors", {{2, 3, 3}}, [](X x) { return op_named("MatrixCofactors", x); }},
    {"MatrixCofactors", {{4, 4}, {4, 4}}, [](X x) { return op_named("MatrixCofactors", {regular(x[0]) / 5, x[1]}); }},
    {"MatrixDiagPartV3", {{2, 3, 4}}, [](X x) { return diagonal(x[0], -1); }},
    {"MatrixDiagPartV3", {{2, 3, 4}, {}}, [](X x) { return op_named("MatrixDiagPartV3", {x[0], {-1, 2}, x[1]}); }},
    summed("...ij,...kj->...ki", {{2, 1, 2, 3}, {2, 2, 3}}),
    summed("iij,jk,kl", {{2, 2, 3}, {3, 2}, {2, 2}}),
    summed("ij->ii", {{2, 3}}),
};

const AddSamples sorted_segments = {
    {"SegmentSum", {{5, 2}}, [](X x) { return segment_sum(x[0], {0, 0, 2, 2, 2}); }},
    {"SegmentMean", {{5, 2}}, [](X x) { return segment_mean(x[0], {1, 1, 3, 3, 3}); }},
    {"SegmentMax", {{5, 2}}, [](X x) { return segment_max(x[0], {0, 0, 2, 2, 2}); }},
    {"SegmentMin", {{5}}, [](X x) { return segment_min(x[0], {0, 0, 2, 2, 2}); }},
};

}  // namespace
}  // namespace symgrad::test
