// The gradients of eigh and svd, and the second derivatives of functions of their values.
#include <cmath>

#include "../../autodiff/graph/node_data.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/slice.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/linalg/diagonal.hpp"
#include "../../ops/linalg/matmul.hpp"
#include "../../ops/linalg/spectral/gradient_ops.hpp"
#include "../../ops/linalg/spectral/spectral.hpp"
#include "../../ops/reduce/gradient_ops.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../push_forward.hpp"

namespace symgrad::detail {
namespace spectral_rules {
namespace {

// A vector as a column or a row, so that it broadcasts to x[i] or x[j] at (i, j).
Output at_i(const Output& x) { return expand_dims(x, -1); }
Output at_j(const Output& x) { return expand_dims(x, -2); }

Output symmetric_part(const Output& x) { return 0.5 * (x + matrix_transpose(x)); }
Output skew_part(const Output& x) { return 0.5 * (x - matrix_transpose(x)); }
Output in_basis(const Output& basis, const Output& x) { return matmul(basis, x, {.transpose_a = true}); }
Output times_transposed(const Output& x, const Output& y) { return matmul(x, y, {.transpose_b = true}); }

Output places_of(const Output& values) { return range(0, dim(values, -1)); }
Output is_off_diagonal(const Output& values) { return not_equal(at_i(places_of(values)), places_of(values)); }

Output is_repeated(const Output& values) {
  return reduce_any(logical_and(equal(at_i(values), at_j(values)), is_off_diagonal(values)), {.axes = {-1}});
}

// Turns the nonzero cotangents of vectors that have no derivative into NaN.
Output unless_undefined(const Output& gradient, const Output& is_undefined) {
  return multiply_no_nan(at_j(where(is_undefined, NAN, Input(1).output_like(gradient))), gradient);
}

// x / divisors, for a skew x. Off the diagonal, a divisor of 0 gives NaN unless x is 0 there.
Output skew_quotient(const Output& x, const Output& divisors) {
  const Output factors = where(equal(divisors, 0), NAN, divide_no_nan(1, divisors));
  return multiply_no_nan(where(is_off_diagonal(divisors), factors, 0), x);
}

Output is_tall(const Output& basis) { return dim(basis, -2) > dim(basis, -1); }
bool may_be_tall(const Output& basis) {
  const Extents& shape = type_of(basis).shape;
  return shape[shape.size() - 2] != shape.back();
}

// (I - B Bᵀ) x diag(weights), for the orthonormal `basis` B. For a square basis it is exactly 0.
Output weighted_outside(const Output& basis, const Output& x, const Output& weights) {
  return multiply_no_nan(at_j(where(is_tall(basis), weights, 0)), x - matmul(basis, in_basis(basis, x)));
}

// U inner Vᵀ + (I - U Uᵀ) for_u W Vᵀ + U W for_vᵀ (I - V Vᵀ), where W = diag(weights).
Output assemble(const Output& u, const Output& v, const Output& inner, const std::optional<Output>& for_u,
                const std::optional<Output>& for_v, const Output& weights) {
  if (for_v && may_be_tall(v)) {
    const Output sum = matmul(u, matrix_transpose(times_transposed(v, inner) + weighted_outside(v, *for_v, weights)));
    return for_u && may_be_tall(u) ? sum + times_transposed(weighted_outside(u, *for_u, weights), v) : sum;
  }
  const Output inside = matmul(u, inner);
  return times_transposed(for_u && may_be_tall(u) ? inside + weighted_outside(u, *for_u, weights) : inside, v);
}

// dA = V (diag(dλ) + skew(Vᵀ dV) / (λⱼ - λᵢ)) Vᵀ.
void eigh_gradient(GradientContext& c) {
  const bool has_vectors = c.node().attr<bool>("compute_v");
  const Output values = c.output(0);
  const Output v = has_vectors ? c.output(1) : eigh(c.input(0)).vectors;
  Outputs terms;
  if (c.incoming(0)) terms.push_back(SpectralGradient{c.input(0), values, v, v, c.grad(0), true}.build());
  if (has_vectors && c.incoming(1)) {
    const Output rotation = skew_part(in_basis(v, unless_undefined(c.grad(1), is_repeated(values))));
    terms.push_back(times_transposed(matmul(v, skew_quotient(rotation, at_j(values) - at_i(values))), v));
  }
  if (!terms.empty()) c.set(0, symmetric_part(add_n(terms)));
}

/// The thin U or V of an SVD, and its cotangent.
struct Side {
  Output vectors;
  std::optional<Output> gradient;
};

// The extra vectors of `full_matrices` are taken to rotate only as far as keeps them orthogonal to the others.
Side side_of(const GradientContext& c, int output) {
  const Output values = c.output(0);
  Side side = {c.output(output), c.incoming(output) ? std::optional(c.grad(output)) : std::nullopt};
  if (c.node().attr<bool>("full_matrices")) {
    const auto columns = [](const Output& x, const Slice& which) { return slice(x, {ellipsis, which}); };
    const Slice first = {.stop = dim(values, -1)};
    const Slice further = {.start = dim(values, -1)};
    side.vectors = columns(c.output(output), first);
    if (side.gradient) {
      const Output overlap = in_basis(columns(*side.gradient, further), side.vectors);
      side.gradient = columns(*side.gradient, first) - matmul(columns(c.output(output), further), overlap);
    }
  }
  if (side.gradient) {
    const Output is_free = logical_and(is_tall(side.vectors), equal(values, 0));
    side.gradient = unless_undefined(*side.gradient, logical_or(is_repeated(values), is_free));
  }
  return side;
}

// With J = skew(Uᵀ dU) and K = skew(Vᵀ dV),
// dA = U (diag(ds) + (J + K) / (sⱼ - sᵢ) + (J - K) / (sⱼ + sᵢ)) Vᵀ + (I - U Uᵀ) dU S⁻¹ Vᵀ + U S⁻¹ dVᵀ (I - V Vᵀ).
void svd_gradient(GradientContext& c) {
  const Output s = c.output(0);
  const bool has_vectors = c.node().attr<bool>("compute_uv");
  const Svd whole = has_vectors ? Svd() : svd(c.input(0));
  const Side u = has_vectors ? side_of(c, 1) : Side{whole.u, {}};
  const Side v = has_vectors ? side_of(c, 2) : Side{whole.v, {}};
  Outputs terms;
  if (c.incoming(0)) terms.push_back(SpectralGradient{c.input(0), s, u.vectors, v.vectors, c.grad(0), false}.build());
  if (u.gradient || v.gradient) {
    const auto rotation = [&](const Side& side) {
      return side.gradient ? skew_part(in_basis(side.vectors, *side.gradient)) : Input(0).output_like(s);
    };
    const Output j = rotation(u);
    const Output k = rotation(v);
    const Output inner = skew_quotient(j + k, at_j(s) - at_i(s)) + skew_quotient(j - k, at_j(s) + at_i(s));
    terms.push_back(assemble(u.vectors, v.vectors, inner, u.gradient, v.gradient, reciprocal(s)));
  }
  if (!terms.empty()) c.set(0, with_checked_shape(add_n(terms), shape_of(c.input(0))));
}

// The values of all differentiated decompositions of the node's matrix. A function may take them from several calls, as
// sum(eigh(a).values * log(eigh(a).values)) does, and a perturbation must move them all.
Outputs copies_of_values(const Node& node) {
  GraphData& graph = Handles::graph(node.inputs()[0]);
  const NodeData& own = Handles::node(node);
  std::vector<Value> found = {own.inputs[1]};
  for (int id = own.inputs[0].node->id; id < std::ssize(graph.nodes); ++id) {
    const NodeData& other = graph.nodes[id];
    if (other.op != own.op || other.is_sealed || other.inputs[0] != own.inputs[0]) continue;
    const bool is_alike = get_attr<bool>(other, "symmetric") == get_attr<bool>(own, "symmetric") &&
                          other.inputs[1].type().shape.size() == own.inputs[1].type().shape.size();
    if (is_alike && std::ranges::find(found, other.inputs[1]) == found.end()) found.push_back(other.inputs[1]);
  }
  return Handles::wrap(graph, found);
}

/// The divided differences in the second derivative of a function f of the values s, whose gradient is g = ∂f/∂s.
///
/// Where one is 0 / 0, its limit is a second derivative of f. As f is symmetric in equal values, a tangent t of s that
/// sums to 0 over them changes gᵢ by the limit times tᵢ. One forward-mode pass thus finds all limits.
class Quotients {
 public:
  Quotients(const SpectralGradient& node, const Outputs& copies, const GradientRegistry& registry)
      : s_(node.values),
        g_(node.slopes),
        tolerance_(std::sqrt(limits_of(s_.dtype()).epsilon)),
        is_flat_zero_(logical_and(equal(s_, 0), equal(g_, 0))) {
    const Output norm = reduce_max(abs(s_), {.axes = {-1}, .keep_dims = true});
    is_near_ = abs(at_i(s_) - at_j(s_)) <= tolerance_ * at_i(norm);
    const Output signs = cast(1 - 2 * floor_mod(places_of(s_), 2), s_.dtype());
    Output amounts = reduce_sum(where(is_near_, at_i(signs) - signs, 0), {.axes = {-1}});
    // A smooth function is even in each singular value, so those of 0 may move by any amounts.
    if (!node.is_symmetric) amounts += where(equal(s_, 0), signs, 0);
    limits_ = stop_gradient(divide_no_nan(change_of_slopes(copies, amounts, registry), amounts));
  }

  /// (gᵢ - gⱼ) / (sᵢ - sⱼ), or its limit where both differences have cancelled.
  Output of_differences() const {
    const Output rise = at_i(g_) - at_j(g_);
    const Output size = abs(g_) + abs(limits_ * s_);
    const Output has_cancelled = logical_not(abs(rise) > tolerance_ * maximum(at_i(size), at_j(size)));
    return of_pairs(rise, at_i(s_) - at_j(s_), logical_and(is_near_, has_cancelled));
  }
  /// (gᵢ + gⱼ) / (sᵢ + sⱼ).
  Output of_sums() const {
    return of_pairs(at_i(g_) + at_j(g_), at_i(s_) + at_j(s_), logical_and(at_i(is_flat_zero_), at_j(is_flat_zero_)));
  }
  /// g / s.
  Output of_each() const { return where(is_flat_zero_, limits_, g_ / where(is_flat_zero_, 1, s_)); }

 private:
  // The tangent of g for the tangent `amounts` of s. This pass may reach the gradients of later decompositions. If each
  // started a pass too, the passes would double with each decomposition, so nested ones give NaN.
  Output change_of_slopes(const Outputs& copies, const Output& amounts, const GradientRegistry& registry) const {
    static thread_local bool is_in_pass = false;
    if (is_in_pass) return Input(NAN).output_like(s_);
    struct Pass {
      Pass() { is_in_pass = true; }
      ~Pass() { is_in_pass = false; }
    } const pass;
    const Tangents tangents(copies.size(), with_checked_shape(amounts, shape_of(s_)));
    const std::optional<Output> change = push_forward(copies, tangents, {g_}, registry)[0];
    return change ? *change : Input(0).output_like(s_);
  }

  // A matrix of quotients, with the mean of the two limits where `takes_limit` holds, and 0 on the diagonal.
  Output of_pairs(const Output& dividend, const Output& divisor, const Output& takes_limit) const {
    const Output is_pair = is_off_diagonal(s_);
    const Output quotient = dividend / where(logical_and(is_pair, logical_not(takes_limit)), divisor, 1);
    return where(is_pair, where(takes_limit, 0.5 * (at_i(limits_) + at_j(limits_)), quotient), 0);
  }

  Output s_, g_;
  double tolerance_;
  Output is_flat_zero_, is_near_, limits_;
};

// G = U diag(g) Vᵀ. With E = Uᵀ dG V, dg = diag(E), and the rotation of U and V gives
// dA = U (sym(E) (gᵢ - gⱼ) / (sᵢ - sⱼ) + skew(E) (gᵢ + gⱼ) / (sᵢ + sⱼ)) Vᵀ,
// plus g / s times the parts of dG outside the spans of U and V.
void spectral_gradient_gradient(GradientContext& c) {
  const SpectralGradient node = {c.input(0), c.input(1), c.input(2),
                                 c.input(3), c.input(4), c.node().attr<bool>("symmetric")};
  const Output along_right = matmul(c.grad(0), node.right);
  if (c.needs(4)) c.set(4, sum_like(reduce_sum(node.left * along_right, {.axes = {-2}}), node.slopes));
  if (!c.needs(0)) return;
  const Quotients quotients(node, copies_of_values(c.node()), c.registry());
  const Output e = in_basis(node.left, along_right);
  const Output inner = multiply_no_nan(quotients.of_differences(), symmetric_part(e));
  const Output da = node.is_symmetric
                        ? times_transposed(matmul(node.left, inner), node.right)
                        : assemble(node.left, node.right, inner + multiply_no_nan(quotients.of_sums(), skew_part(e)),
                                   along_right, in_basis(c.grad(0), node.left), quotients.of_each());
  c.set(0, sum_like(da, node.matrix));
}

}  // namespace
}  // namespace spectral_rules

void add_spectral_gradients(GradientRegistry& registry) {
  registry.add("SelfAdjointEigV2", spectral_rules::eigh_gradient);
  registry.add("Svd", spectral_rules::svd_gradient);
  registry.add("SpectralGrad", spectral_rules::spectral_gradient_gradient);
}

}  // namespace symgrad::detail
