#include "expansions.hpp"

#include <limits>

#include "../../../autodiff/graph/core_ops.hpp"
#include "../../array/dims.hpp"
#include "../../array/fill.hpp"
#include "../../elementwise/elementwise.hpp"
#include "../../linalg/matmul.hpp"
#include "../../reduce/gradient_ops.hpp"
#include "../../reduce/reduce.hpp"
#include "../softmax.hpp"
#include "inputs.hpp"

namespace symgrad::detail {
namespace {

Output finite_part(const Output& x) { return where(is_finite(x), x, 0); }

class Expansion {
 public:
  explicit Expansion(const Node& node)
      : node_(node),
        in_(node.inputs()),
        query_(in_[query_input]),
        key_(for_each_head(in_[key_input])),
        value_(for_each_head(in_[value_input])) {}

  Output result() const { return guarded_matmul(dropped(weights()), value_); }

  Outputs operand_gradients() const {
    const Output used = used_weights();
    const Output ds = score_gradient(used) * scale();
    const Output dk = guarded_matmul(ds, query_, {.transpose_a = true});
    const Output dv = guarded_matmul(dropped(used), in_[result_grad_input], {.transpose_a = true});
    return {guarded_matmul(ds, key_), summed_by_group(dk, in_[key_input]), summed_by_group(dv, in_[value_input])};
  }

  Output bias_gradient() const { return sum_like(score_gradient(used_weights()), in_[bias_input]); }

 private:
  static constexpr double hidden_score = -std::numeric_limits<double>::infinity();

  static ReduceOptions along_rows() { return {.axes = {-1}, .keep_dims = true}; }

  bool may_be_grouped(const Output& x) const {
    const int axis = x.shape().rank() - 3;
    return axis >= 0 && !(type_of(x).shape[axis] == type_of(query_).shape[axis]);
  }

  // The extents [..., key heads, heads of a group, keys, width], for the keys or the values.
  std::vector<Input> by_group(const Output& x) const {
    std::vector<Input> extents = dims_of(x);
    extents.insert(extents.end() - 2, symgrad::floor_div(dim(query_, -3), maximum(dim(x, -3), 1)));
    return extents;
  }

  Output for_each_head(const Output& x) const {
    if (!may_be_grouped(x)) return x;
    std::vector<Input> extents = dims_of(x);
    extents[extents.size() - 3] = dims_of(query_)[extents.size() - 3];
    return reshape(broadcast_to(expand_dims(x, -3), by_group(x)), extents);
  }

  Output summed_by_group(const Output& gradient, const Output& x) const {
    return may_be_grouped(x) ? reduce_sum(reshape(gradient, by_group(x)), {.axes = {-3}}) : gradient;
  }

  Output scale() const {
    const auto given = node_.attr<double>("scale");
    return given != 0 ? Input(given).output_like(key_) : 1 / sqrt(cast(maximum(dim(key_, -1), 1), key_.dtype()));
  }

  bool may_hide() const {
    return node_.attr<bool>("causal") || node_.attr<bool>("biased") || node_.attr<bool>("drops") ||
           !is_uniformly(in_[mask_input], 1);
  }

  // The product `a b`, in which an inf or a NaN of `b` gives NaN only where it is multiplied by a non-zero element of
  // `a`.
  Output guarded_matmul(const Output& a, const Output& b, const MatMulOptions& options = {}) const {
    if (!may_hide()) return matmul(a, b, options);
    const Output is_bad = cast(logical_not(is_finite(b)), a.dtype());
    const Output non_finite_terms = matmul(cast(not_equal(a, 0), a.dtype()), is_bad, options);
    return where(non_finite_terms > 0, std::numeric_limits<double>::quiet_NaN(), matmul(a, finite_part(b), options));
  }

  // Gradients flow only through the product of the finite elements, since a masked NaN would spread through the full
  // one.
  Output scores() const {
    const Output whole = matmul(query_, key_, {.transpose_b = true});
    if (!may_hide()) return whole * scale();
    const Output finite = matmul(finite_part(query_), finite_part(key_), {.transpose_b = true});
    const Output scaled = where(is_finite(whole), finite, stop_gradient(whole)) * scale();
    return node_.attr<bool>("biased") ? scaled + in_[bias_input] : scaled;
  }

  // Bools for the keys that each query sees. The result has a rank of at least 1.
  Output shown_keys() const {
    Output shown = in_[mask_input];
    if (node_.attr<bool>("causal")) {
      const auto places = [](const Output& x) { return range(0, dim(x, -2)); };
      shown = logical_and(shown, places(key_) - expand_dims(places(query_), 1) <= in_[offset_input]);
    }
    if (node_.attr<bool>("biased")) shown = logical_and(shown, not_equal(in_[bias_input], hidden_score));
    return shown.shape().rank() > 0 ? shown : expand_dims(shown, 0);
  }

  Output weights() const {
    if (!may_hide()) return softmax(scores());
    const Output shown = shown_keys();
    // Scores of 0 keep the softmax of a query that sees nothing free of NaN.
    const Output filler = where(reduce_any(shown, along_rows()), Input(hidden_score).output_like(query_), 0);
    return where(shown, softmax(where(shown, scores(), filler)), 0);
  }

  Output dropped(const Output& x) const {
    if (!node_.attr<bool>("drops")) return x;
    const auto wide = [&](int input) { return cast<std::int64_t>(in_[input]); };
    const Output product = floor_mod(wide(query_draws_input) * wide(key_draws_input), dropout_modulus);
    return where(product < wide(threshold_input), 0, x);
  }

  // A query whose result has a gradient of zero passes none on, even if its weights are NaN.
  Output used_weights() const {
    const Output all = weights();
    return where(reduce_any(not_equal(in_[result_grad_input], 0), along_rows()), all, finite_part(all));
  }

  Output score_gradient(const Output& weights) const {
    const Output dw = dropped(guarded_matmul(in_[result_grad_input], value_, {.transpose_b = true}));
    return zero_product(weights, dw - reduce_sum(zero_product(weights, dw), along_rows()));
  }

  Node node_;
  Outputs in_;
  Output query_, key_, value_;  // With equal numbers of heads.
};

}  // namespace

Outputs expand_attention(const Node& node) { return {Expansion(node).result()}; }

Outputs expand_attention_grad(const Node& node) { return Expansion(node).operand_gradients(); }

Outputs expand_attention_bias_grad(const Node& node) { return {Expansion(node).bias_gradient()}; }

}  // namespace symgrad::detail
