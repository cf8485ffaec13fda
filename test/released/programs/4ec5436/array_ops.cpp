// Shapes, slices, reductions, segments and linear algebra.
#include "check.hpp"

namespace program {
namespace {

using namespace symgrad;

void use_shapes_and_slices(const Output& m, const Output& v) {
  expect(shape_of(m), {2, 3});
  expect(dim(m, -1) + element_count(m), {9});
  expect(reshape(m, {-1, dim(m, 0)}).shape() == Shape{3, 2} && reshape(m, Shape{6}).shape() == Shape{6});
  expect(reshape(m, shape_of(transpose(m))).shape() == reshape(m, std::vector<std::int64_t>{3, 2}).shape());
  expect(reshape(m, std::vector<Input>{1, 6}).shape() == Shape{1, 6});
  expect(squeeze(expand_dims(v, 0)).shape() == squeeze(expand_dims(v, -1), {1}).shape());
  expect(broadcast_to(v, {2, 3}), {3, 1, 2, 3, 1, 2});
  expect(transpose(m, {1, 0}), {1, 4, 2, 5, 3, 6});
  expect(fill({2}, reduce_sum(v)), {6, 6});
  expect(range(0, dim(v, 0)) + range(0, 2 * dim(v, 0), 2), {0, 3, 6});
  expect(one_hot(argmax(v, 0), 2), {1, 0});
  expect(one_hot(argmin(m, 1), 2, 5.0, -1.0, 0), {5, 5, -1, -1});

  expect(slice(m, {-1, Slice{1}, ellipsis, new_axis}), {5, 6});
  expect(slice(m, {Slice{0, 1, 1}, Slice{.start = 2, .stop = 0, .step = -1}}), {3, 2});
  expect(slice(m, std::vector<Subscript>{Slice{}, argmin(v, 0)}), {2, 5});
  expect(block(m, {1, 1}, {1, -1}), {5, 6});
  expect(reverse(m, {0}), {4, 5, 6, 1, 2, 3});
  expect(concat({v, {7.0}}, 0), {3, 1, 2, 7});
  expect(stack(unstack(m, 1)), {1, 4, 2, 5, 3, 6});
  expect(stack(unstack(m), 1), {1, 4, 2, 5, 3, 6});
  expect(split(m, 3, 1)[2], {3, 6});
  expect(split_sizes(v, {1, -1}, 0)[1], {1, 2});
  expect(pad(v, {{1, 0}}), {0, 3, 1, 2});
  expect(pad(v, Paddings(std::vector<std::array<std::int64_t, 2>>{{0, 1}}), 9), {3, 1, 2, 9});
  expect(pad(v, m.graph().constant(Tensor::from<int>({1, 1}, {1, 2}))), {0, 3, 1, 2, 0});
  expect(tile(v, {2}), {3, 1, 2, 3, 1, 2});
  expect(band_part(m, 0, -1), {1, 2, 3, 0, 5, 6});

  const Tensor places = Tensor::from<int>({1, 2, 0, 0}, {2, 2});
  expect(gather(v, {2, 0}), {2, 3});
  expect(gather(m, {2, 0}, 1, 1), {3, 4});
  expect(gather_nd(m, places), {6, 1});
  expect(scatter_nd(places, gather_nd(m, places), {2, 3}), {1, 0, 0, 0, 0, 6});
  expect(scatter_update(m, places, {8.0, 9.0}), {9, 2, 3, 4, 5, 8});
  expect(dynamic_stitch({{2, 0, 1}}, {v}), {1, 2, 3});
  expect(argwhere(m > 5), {1, 2});
  const auto [values, indices] = unique(gather(v, {1, 0, 1}));
  const Unique found = {.values = values, .indices = indices};
  expect(found.values, {1, 3});
  expect(found.indices, {0, 1, 0});
}

void use_reductions(const Output& m, const Output& v) {
  expect(reduce_sum(m, {.axes = {0}, .keep_dims = true}).shape() == Shape{1, 3});
  expect(reduce_sum(m, {{0, 1}}), {21});
  expect(reduce_mean(m, ReduceOptions{Axes(std::vector<int>{-1}), false}), {2, 5});
  expect(reduce_prod(v) + reduce_max(v) - reduce_min(v, {Axes()}), {8});
  expect(stack({reduce_all(v > 1), reduce_any(v > 1)}), {0, 1});
  expect(reduce_logsumexp(log(v)), {std::log(6)});
  expect(norm(v), {std::sqrt(14)});
  expect(norm(m, {.axes = {1}, .keep_dims = false, .order = 1}), {6, 15});
  expect(norm(m, NormOptions{{0}, true, infinity}), {4, 5, 6});
  expect(sum_to_shape(m, {2, 1}), {6, 15});
  expect(cumsum(v) + cumsum(v, 0, {.exclusive = true, .reverse = true}), {6, 6, 6});
  expect(cumprod(v) + cumprod(v, 0, CumulativeOptions{true, false}), {4, 6, 9});
  const auto [largest, places] = top_k(v, 2);
  const TopK top = {.values = largest, .indices = places};
  expect(top.values, {3, 2});
  expect(top.indices, {0, 2});
}

void use_segments(const Output& v) {
  const std::vector<int> ids = {0, 0, 1}, rows = {2, 0, 2};
  const double root = std::sqrt(2);
  expect(segment_sum(v, ids), {4, 2});
  expect(segment_mean(v, ids), {2, 2});
  expect(segment_max(v, ids), {3, 2});
  expect(segment_min(v, ids), {1, 2});
  expect(unsorted_segment_sum(v, rows, 3), {1, 0, 5});
  expect(concat({sparse_segment_sum(v, rows, ids), sparse_segment_sum(v, rows, ids, 3)}, 0), {5, 2, 5, 2, 0});
  expect(concat({sparse_segment_mean(v, rows, ids), sparse_segment_mean(v, rows, ids, 3)}, 0), {2.5, 2, 2.5, 2, 0});
  expect(sparse_segment_sqrt_n(v, rows, ids) + sparse_segment_sqrt_n(v, rows, ids, 2), {10 / root, 4});

  const auto [operation, output, sorted_unique_indices] = sparse_segment_sum_grad_v2(v, rows, ids, 3);
  expect(operation == output.node());
  expect(output, {3, 4});
  expect(sorted_unique_indices, {0, 2});
  const SparseSegmentGrad mean = sparse_segment_mean_grad_v2(v, rows, ids, 3);
  expect(mean.operation == mean.sorted_unique_indices.node());
  expect(mean.output, {1.5, 2.5});
  expect(sparse_segment_sqrt_n_grad_v2(v, rows, ids, 3).output, {3 / root, 3 / root + 1});
}

void use_linear_algebra(Graph& graph) {
  const Output lower = given(graph, {2, 0, 1, 3}, {2, 2});
  const Output b = given(graph, {2, 7}, {2, 1});
  const Output a = matmul(lower, lower, {.transpose_a = false, .transpose_b = true});
  expect(a, {4, 2, 2, 10});
  expect(matmul(lower, b, MatMulOptions{true, false}) - einsum("ji,jk->ik", {lower, b}), {0, 0});
  expect(cholesky(a), {2, 0, 1, 3});
  expect(solve(lower, b), {1, 2});
  expect(solve(matrix_transpose(lower), b, {.adjoint = true}) + solve(lower, b, SolveOptions{false}), {2, 4});
  expect(triangular_solve(lower, b), {1, 2});
  expect(triangular_solve(matrix_transpose(lower), b, {.lower = false, .adjoint = true}), {1, 2});
  expect(triangular_solve(lower, b, TriangularSolveOptions{false, false}), {1, 7.0 / 3});
  expect(matmul(inverse(a), a) + eye(graph, 2, DType::float64), {2, 0, 0, 2});
  expect(eye(graph, 1).dtype() == DType::float32);
  expect(determinant(a) + trace(a), {50});
  expect(diagonal_matrix(diagonal(a)) + diagonal(lower, -1), {5, 1, 1, 11});
  const auto [sign, log_abs] = log_determinant(reverse(a, {0}));
  const LogDeterminant parts = {.sign = sign, .log_abs = log_abs};
  expect(parts.sign * parts.log_abs, {-std::log(36)});
}

}  // namespace

void use_array_ops() {
  Graph graph;
  const Output m = given(graph, {1, 2, 3, 4, 5, 6}, {2, 3});
  const Output v = given(graph, {3, 1, 2});
  use_shapes_and_slices(m, v);
  use_reductions(m, v);
  use_segments(v);
  use_linear_algebra(graph);
}

}  // namespace program
