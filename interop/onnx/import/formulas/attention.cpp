// softmax(scale * query keyᵀ + bias, masked) value, in which the heads of the keys and values may be repeated.
#include "../../../../ops/nn/attention.hpp"

#include <cmath>
#include <limits>

#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/linalg/diagonal.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "matcher.hpp"
#include "repeated_heads.hpp"

namespace symgrad::detail::onnx_import {
namespace {

constexpr double masking_value = -1e30;  // Exporters use -inf or the lowest float.

/// `a b` or `a bᵀ`.
struct MatrixProduct {
  Output a, b;
  bool transposes_b;
};

std::optional<MatrixProduct> as_matrix_product(const Matcher& match, const Output& value) {
  const bool is_batched = value.shape().rank() > 2;
  const std::optional<Node> node = match.producer(value, is_batched ? "BatchMatMulV2" : "MatMul");
  if (!node || node->attr<bool>(is_batched ? "adj_x" : "transpose_a")) return {};
  return MatrixProduct{node->inputs()[0], node->inputs()[1], node->attr<bool>(is_batched ? "adj_y" : "transpose_b")};
}

Product without_constant_factors(const Matcher& match, const Output& value) {
  const Product once = match.scaled(value);
  const Product twice = match.scaled(once.factors[0]);
  return {once.coefficient * twice.coefficient, twice.factors};
}

struct Scores {
  Output query, key;  // The operands of the product.
  bool transposes_key;
  double scale;
  std::optional<Output> bias = {};
};

std::optional<Scores> as_scores(const Matcher& match, const Output& value) {
  const Product whole = without_constant_factors(match, value);
  const std::optional<MatrixProduct> product = as_matrix_product(match, whole.factors[0]);
  if (!product) return {};
  const Product query = without_constant_factors(match, product->a);
  const Product key = without_constant_factors(match, product->b);
  const double scale = whole.coefficient * query.coefficient * key.coefficient;
  if (!(scale > 0) || !std::isfinite(scale)) return {};
  return Scores{query.factors[0], key.factors[0], product->transposes_b, scale};
}

struct Mask {
  Output keep;
  Output source;  // The imported value that `keep` equals or negates.
  double fill;    // The value of a masked score.
  bool is_added;  // The fill is added to a masked score, and does not replace it.
};

Output before_broadcast(const Matcher& match, const Output& value) {
  const Outputs source = match.operands(value, "BroadcastTo");
  return source.empty() ? value : source[0];
}

// Matches a `where` that writes a masking value. Returns the mask and the other branch.
std::optional<std::pair<Mask, Output>> as_selection(const Matcher& match, const Output& value) {
  const Outputs parts = match.operands(value, "SelectV2");
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const double fill = match.number(parts[3 - i]).value_or(0);
    if (!(fill <= masking_value)) continue;
    const Output condition = before_broadcast(match, parts[0]);
    return std::pair(Mask{i == 1 ? condition : logical_not(condition), condition, fill, false}, parts[i]);
  }
  return {};
}

std::optional<Mask> as_added_mask(const Matcher& match, const Output& whole_term) {
  const Output term = before_broadcast(match, whole_term);
  if (const auto selection = as_selection(match, term); selection && match.is_number(selection->second, 0))
    return Mask{selection->first.keep, selection->first.source, selection->first.fill, true};
  const std::optional<Tensor> constant = match.known().peek(term);
  if (!constant) return {};
  std::vector<bool> keep(constant->size());
  for (std::int64_t i = 0; i < constant->size(); ++i) {
    const double element = element_as_double(*constant, i);
    if (element != 0 && !(element <= masking_value)) return {};
    keep[i] = element == 0;
  }
  const Output mask = term.graph().constant(Tensor::from(keep, constant->shape()));
  return Mask{mask, mask, masking_value, true};
}

// Matches scores, with or without an added bias.
std::optional<Scores> as_biased_scores(const Matcher& match, const Output& value) {
  std::optional<Scores> scores = as_scores(match, value);
  const Outputs terms = match.operands(value, "AddV2");
  for (std::size_t i = 0; !scores && i < terms.size(); ++i) {
    scores = as_scores(match, terms[i]);
    if (scores) scores->bias = before_broadcast(match, terms[1 - i]);
  }
  return scores;
}

std::optional<std::pair<Scores, Mask>> as_masked_scores(const Matcher& match, const Output& value) {
  if (const auto selection = as_selection(match, value)) {
    const std::optional<Scores> scores = as_biased_scores(match, selection->second);
    if (scores) return std::pair(*scores, selection->first);
  }
  const Outputs terms = match.operands(value, "AddV2");
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const std::optional<Scores> scores = as_biased_scores(match, terms[i]);
    const std::optional<Mask> mask = scores ? as_added_mask(match, terms[1 - i]) : std::nullopt;
    if (scores && mask) return std::pair(*scores, *mask);
  }
  return {};
}

/// The properties of a constant mask.
struct Pattern {
  bool masks_nothing = true;
  bool is_causal = true;
  bool has_masked_row = false;
};

Pattern pattern_of(const Tensor& keep, Extent queries, Extent keys) {
  const Shape shape = keep.shape();
  const std::int64_t columns = shape.rank() > 0 ? shape[shape.rank() - 1] : 1;
  const std::int64_t rows = shape.rank() > 1 ? shape[shape.rank() - 2] : 1;
  Pattern pattern = {.is_causal = queries == rows && keys == columns};
  for (std::int64_t start = 0; start < keep.size(); start += columns) {
    const bool* row = elements_of<bool>(keep) + start;
    const std::int64_t count = std::count(row, row + columns, true);
    const std::int64_t causal_count = std::min(start / columns % rows + 1, columns);
    pattern.masks_nothing = pattern.masks_nothing && count == columns;
    pattern.is_causal = pattern.is_causal && count == causal_count && std::count(row, row + count, true) == count;
    pattern.has_masked_row = pattern.has_masked_row || count == 0;
  }
  return pattern;
}

bool have_same_batch(const Output& a, const Output& b) {
  const Extents& first = type_of(a).shape;
  const Extents& second = type_of(b).shape;
  return first.size() == second.size() && first.size() >= 2 &&
         std::equal(first.begin(), first.end() - 2, second.begin());
}

// A mask may be repeated to the shape of the scores, but must not make them larger.
bool fits_scores(const Output& mask, Extents scores) {
  const Extents& shape = type_of(mask).shape;
  const auto fits = [](Extent own, Extent whole) { return own == 1 || !(whole == 1); };
  return shape.size() <= scores.size() && std::equal(shape.begin(), shape.end(), scores.end() - shape.size(), fits);
}

// The softmax inside `where(is_nan(weights), 0, weights)`, which PyTorch writes for queries that see no key.
std::optional<Output> without_nan_guard(const Matcher& match, const Output& value) {
  const Outputs parts = match.operands(value, "SelectV2");
  const Outputs tested = parts.empty() ? Outputs() : match.operands(parts[0], "IsNan");
  const bool is_guard = !tested.empty() && is_same(tested[0], parts[2]) && match.is_number(parts[1], 0);
  return is_guard ? std::optional(parts[2]) : std::nullopt;
}

/// Builds the attention op for matched scores and values, unless its result would differ from the formula's.
class AttentionBuilder {
 public:
  /// If it `is_guarded`, the formula gives zeros to a query that sees no key, as the op does.
  AttentionBuilder(const Matcher& match, const Scores& scores, const Output& value, bool is_guarded)
      : match_(match), scores_(scores), value_(value), is_guarded_(is_guarded), shape_(type_of(scores.query).shape) {
    options_.scale = scores.scale;
    options_.bias = scores.bias;
    if (scores.bias) operands_.push_back(*scores.bias);
  }

  std::optional<Formula> unmasked() {
    if (!find_scores_shape()) return {};
    return scores_.bias ? with_nan_in_masked_rows(keys_left_by_bias()) : formula(attend());
  }

  std::optional<Formula> masked(const Mask& mask) {
    if (!find_scores_shape() || !fits_scores(mask.keep, shape_)) return {};
    const bool gives_nan = std::isinf(mask.fill);
    if (scores_.bias && !gives_nan) return {};  // A bias could take the other scores below the fill.
    const std::optional<Tensor> known = match_.known().peek(mask.keep);
    const Pattern pattern = known ? pattern_of(*known, shape_[shape_.size() - 2], shape_.back()) : unknown_pattern;
    options_.causal = pattern.is_causal && !pattern.masks_nothing;
    const bool is_read = scores_.bias || (!pattern.masks_nothing && !pattern.is_causal);
    if (is_read) operands_.push_back(mask.source);
    if (!pattern.masks_nothing && !pattern.is_causal) options_.mask = mask.keep;
    if (scores_.bias) return with_nan_in_masked_rows(logical_and(mask.keep, keys_left_by_bias()));
    if (!pattern.has_masked_row) return formula(attend());
    if (gives_nan) return with_nan_in_masked_rows(mask.keep);
    if (mask.is_added) return {};
    return with_masked_rows(mask.keep, reduce_mean(value_, {.axes = {-2}, .keep_dims = true}));  // Equal weights.
  }

 private:
  static constexpr Pattern unknown_pattern = {.masks_nothing = false, .is_causal = false, .has_masked_row = true};

  bool find_scores_shape() {
    if (!have_same_batch(scores_.query, scores_.key) || !have_same_batch(scores_.query, value_)) return false;
    shape_.back() = type_of(scores_.key).shape[shape_.size() - (scores_.transposes_key ? 2 : 1)];
    return !scores_.bias || fits_scores(*scores_.bias, shape_);
  }

  Output keys_left_by_bias() const { return not_equal(*scores_.bias, -std::numeric_limits<double>::infinity()); }

  Output attend() {
    const std::optional<Output> key_heads = before_repeated_heads(match_, scores_.key, !scores_.transposes_key);
    const std::optional<Output> value_heads = before_repeated_heads(match_, value_, false);
    operands_.push_back(scores_.query);
    if (key_heads && value_heads && have_same_batch(*key_heads, *value_heads)) {
      operands_.insert(operands_.end(), {*key_heads, *value_heads});
      return attention(scores_.query, squeeze(*key_heads, {-3}), squeeze(*value_heads, {-3}), options_);
    }
    operands_.insert(operands_.end(), {scores_.key, value_});
    const Output key = scores_.transposes_key ? scores_.key : matrix_transpose(scores_.key);
    return attention(scores_.query, key, value_, options_);
  }

  Formula formula(const Output& result) const { return {result, operands_}; }

  // The op gives zeros to a fully masked query. This gives it `fallback` instead, as the written-out formula does.
  std::optional<Formula> with_masked_rows(const Output& keep, const Input& fallback) {
    if (keep.shape().rank() == 0) return {};
    return formula(where(reduce_any(keep, {.axes = {-1}, .keep_dims = true}), attend(), fallback));
  }

  std::optional<Formula> with_nan_in_masked_rows(const Output& keep) {
    if (is_guarded_) return formula(attend());
    return with_masked_rows(keep, std::numeric_limits<double>::quiet_NaN());
  }

  const Matcher& match_;
  Scores scores_;
  Output value_;
  bool is_guarded_;
  Extents shape_;  // Of the scores.
  AttentionOptions options_;
  Outputs operands_;
};

}  // namespace

std::optional<Formula> match_attention(const Matcher& match, const Output& value) {
  const std::optional<MatrixProduct> last = as_matrix_product(match, value);
  if (!last || last->transposes_b) return {};
  const std::optional<Output> guarded = without_nan_guard(match, last->a);
  const Outputs logits = match.operands(guarded.value_or(last->a), "Softmax");
  if (logits.empty()) return {};
  if (const auto found = as_masked_scores(match, logits[0])) {
    auto formula = AttentionBuilder(match, found->first, last->b, guarded.has_value()).masked(found->second);
    if (formula) return formula;
  }
  const std::optional<Scores> scores = as_biased_scores(match, logits[0]);
  return scores ? AttentionBuilder(match, *scores, last->b, guarded.has_value()).unmasked() : std::nullopt;
}

}  // namespace symgrad::detail::onnx_import
