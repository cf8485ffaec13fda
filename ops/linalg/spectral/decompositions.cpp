#include <cmath>

#include "../../array/shape.hpp"
#include "../../elementwise/elementwise.hpp"
#include "../../op_table.hpp"
#include "../matmul.hpp"
#include "each_matrix.hpp"
#include "gradient_ops.hpp"
#include "kernels/columns.hpp"
#include "kernels/decompose.hpp"
#include "spectral.hpp"

namespace symgrad::detail {
namespace spectral {
namespace {

// As in TensorFlow, vectors that are not computed have this shape.
const Extents no_vectors = {0};

void infer_eigh(InferContext& c) {
  const Extent order = infer_order(c);
  c.set(0, with_last_axes(c.shape(0), {order}));
  c.set(1, c.attr<bool>("compute_v") ? with_last_axes(c.shape(0), {order, order}) : no_vectors);
}

void infer_svd(InferContext& c) {
  c.require_rank_at_least(0, 2);
  const Extents& shape = c.shape(0);
  const Extent sides[] = {shape[shape.size() - 2], shape.back()};
  const Extent count = sides[0] == sides[1] ? sides[0] : min(sides[0], sides[1]);
  c.set(0, with_last_axes(shape, {count}));
  for (const int i : {0, 1}) {
    const Extent vectors = c.attr<bool>("full_matrices") ? sides[i] : count;
    c.set(1 + i, c.attr<bool>("compute_uv") ? with_last_axes(shape, {sides[i], vectors}) : no_vectors);
  }
}

// The sign convention: the first element with at least 0.9 of the largest magnitude is positive. Taking the largest
// itself would be unstable at ties, which symmetry makes common, as in (1, -1).
bool has_wrong_sign(const double* vector, int64_t count) {
  const double least = 0.9 * vectorised().largest(vector, count);
  return *std::find_if(vector, vector + count - 1, [&](double element) { return std::abs(element) >= least; }) < 0;
}

// Fixes the signs of the columns of `leaders`, and flips the matching columns of `followers` with them. Any further
// columns of `followers` get the convention themselves.
void choose_signs(const Matrix& leaders, const Matrix& followers) {
  for (int64_t j = 0; j < std::max(leaders.columns, followers.columns); ++j) {
    const Matrix& judged = j < leaders.columns ? leaders : followers;
    if (!has_wrong_sign(judged.column(j), judged.rows)) continue;
    for (const Matrix& vectors : {leaders, followers}) {
      if (j < vectors.columns) vectorised().scale(vectors.column(j), vectors.column(j), vectors.rows, -1);
    }
  }
}

// `passes` scales the flops: 1.5 for `eigh`, and 3 for `svd`. The cost, in nanoseconds, is a fixed part, the scalar
// iteration on the band, and the reduction at 20 flops a nanosecond.
WorkPlan plan_decomposition(int64_t rows, int64_t columns, int64_t vectors, double passes) {
  const int64_t operands = rows * (columns + vectors) + columns * (1 + std::min(columns, vectors));
  const double flops = passes * static_cast<double>(rows) * static_cast<double>(columns * (columns + 2 * vectors));
  return {operands + 4 * Memory::padding + decomposition_memory(rows, columns, vectors), flops,
          200 + 20 * passes * static_cast<double>(columns * columns) + flops / 20};
}

void prepare_eigh(PrepareContext& c) {
  const int64_t order = c.shape(0)[-1];
  const int64_t count = c.attr<bool>("compute_v") ? order : 0;
  if (order == 0) return;
  for_each_matrix(c, plan_decomposition(order, order, count, 1.5), [=](Work work) {
    const Matrix a = work.memory.matrix(order, order);
    const Matrix values = work.memory.matrix(order, 1);
    const Matrix vectors = work.memory.matrix(count, count);
    work.load(0, a, false);
    for (int64_t j = 1; j < order; ++j) std::fill_n(a.column(j), j, 0.0);
    if (decompose_symmetric(a, values.data, vectors, work.dtype, work.team, work.memory)) {
      choose_signs(vectors, {});
    } else {
      for (const Matrix& result : {values, vectors}) result.fill(NAN);
    }
    work.store(0, work.dtype, values, true);
    work.store(1, work.dtype, vectors, false);
  });
}

// A wide matrix is decomposed as its transpose.
void prepare_svd(PrepareContext& c) {
  const bool is_wide = c.shape(0)[-2] < c.shape(0)[-1];
  const int64_t rows = c.shape(0)[is_wide ? -1 : -2];
  const int64_t columns = c.shape(0)[is_wide ? -2 : -1];
  const int64_t long_count = !c.attr<bool>("compute_uv") ? 0 : c.attr<bool>("full_matrices") ? rows : columns;
  const int64_t short_count = std::min(long_count, columns);
  if (columns == 0 && long_count == 0) return;
  for_each_matrix(c, plan_decomposition(rows, columns, long_count, 3), [=](Work work) {
    const Matrix a = work.memory.matrix(rows, columns);
    const Matrix values = work.memory.matrix(columns, 1);
    const Matrix long_vectors = work.memory.matrix(long_count > 0 ? rows : 0, long_count);
    const Matrix short_vectors = work.memory.matrix(short_count, short_count);
    const Matrix& u = is_wide ? short_vectors : long_vectors;
    const Matrix& v = is_wide ? long_vectors : short_vectors;
    work.load(0, a, is_wide);
    if (columns == 0) {
      long_vectors.set_identity();
    } else if (decompose_singular(a, values.data, long_vectors, short_vectors, work.dtype, work.team, work.memory)) {
      choose_signs(v, u);
    } else {
      for (const Matrix& result : {values, u, v}) result.fill(NAN);
    }
    work.store(0, work.dtype, values, true);
    work.store(1, work.dtype, u, false);
    work.store(2, work.dtype, v, false);
  });
}

std::optional<Outputs> without_unread_vectors(const SimplifyContext& c, const char* attr) {
  if (!c.node.attr<bool>(attr) || std::find(c.used.begin() + 1, c.used.end(), true) != c.used.end()) return {};
  Outputs results(c.used.size());
  results[0] = apply_op(c.node.op(), c.node.inputs(), {{attr, false}})[0];
  return results;
}

const OpDef& eigh_op() {
  static const OpDef op = {.name = "SelfAdjointEigV2",
                           .signature = "input: T -> e: T, v: T; T: float",
                           .attrs = {{"compute_v", true}},
                           .infer = infer_eigh,
                           .prepare = prepare_eigh,
                           .simplify = [](const SimplifyContext& c) { return without_unread_vectors(c, "compute_v"); },
                           .engine = Engine{.gives_spectrum = true}};
  return op;
}

const OpDef& svd_op() {
  static const OpDef op = {.name = "Svd",
                           .signature = "input: T -> s: T, u: T, v: T; T: float",
                           .attrs = {{"compute_uv", true}, {"full_matrices", false}},
                           .infer = infer_svd,
                           .prepare = prepare_svd,
                           .simplify = [](const SimplifyContext& c) { return without_unread_vectors(c, "compute_uv"); },
                           .engine = Engine{.gives_spectrum = true}};
  return op;
}

void infer_spectral_gradient(InferContext& c) {
  for (const int i : {0, 2, 3}) c.require_rank_at_least(i, 2);
  for (const int i : {1, 4}) c.require_rank_at_least(i, 1);
  Extents shape = c.broadcast(with_last_axes(c.shape(2), {}), with_last_axes(c.shape(3), {}));
  shape = c.broadcast(shape, Extents(c.shape(4).begin(), c.shape(4).end() - 1));
  for (const int i : {2, 3}) shape.push_back(c.shape(i)[c.rank(i) - 2]);
  c.set(0, shape);
}

Outputs expand_spectral_gradient(const Node& node) {
  const Outputs in = node.inputs();
  return {matmul(in[2] * expand_dims(in[4], -2), in[3], {.transpose_b = true})};
}

const OpDef& spectral_gradient_op() {
  static const OpDef op = {.name = "SpectralGrad",
                           .signature = "matrix: T, values: T, left: T, right: T, slopes: T -> output: T; T: float",
                           .attrs = {{"symmetric", false}},
                           .infer = infer_spectral_gradient,
                           .expand = expand_spectral_gradient};
  return op;
}

}  // namespace
}  // namespace spectral

void add_decomposition_ops(OpTable& ops) {
  for (const OpDef* op : {&spectral::eigh_op(), &spectral::svd_op(), &spectral::spectral_gradient_op()}) ops.add(*op);
}

Eigh eigh_factors(const Input& symmetric) {
  const Outputs outputs = apply_op(spectral::eigh_op(), {symmetric});
  return {outputs[0], outputs[1]};
}

Svd svd_factors(const Input& a) {
  const Outputs outputs = apply_op(spectral::svd_op(), {a});
  return {outputs[1], outputs[0], outputs[2]};
}

Output SpectralGradient::build() const {
  return apply_op(spectral::spectral_gradient_op(), {matrix, values, left, right, slopes},
                  {{"symmetric", is_symmetric}})[0];
}

}  // namespace symgrad::detail
