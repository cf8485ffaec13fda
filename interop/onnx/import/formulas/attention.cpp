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

constexpr double hiding_score = -1e30;  // Exporters use -inf or the lowest float.

/// `a b` or `a bᵀ`.
struct MatrixProduct {
  Output a, b;
  bool transposes_b;
};

std::optional<MatrixProduct> as_matrix_product(const Matcher& match, const Output& value) {
  const bool is_batched = value.shape().rank() > 2;
  const std::optional<Node> node = match.maker(value, is_batched ? "BatchMatMulV2" : "MatMul");
  if (!node || node->attr<bool>(is_batched ? "adj_x" : "transpose_a")) return {};
  return MatrixProduct{node->inputs()[0], node->inputs()[1], node->attr<bool>(is_batched ? "adj_y" : "transpose_b")};
}

Product without_numbers(const Matcher& match, const Output& value) {
  const Product once = match.scaled(value);
  const Product twice = match.scaled(once.factors[0]);
  return {once.coefficient * twice.coefficient, twice.factors};
}

struct Scores {
  Output query, key;  // As they are multiplied.
  bool transposes_key;
  double scale;
  std::optional<Output> bias = {};
};

std::optional<Scores> as_scores(const Matcher& match, const Output& value) {
  const Product whole = without_numbers(match, value);
  const std::optional<MatrixProduct> product = as_matrix_product(match, whole.factors[0]);
  if (!product) return {};
  const Product query = without_numbers(match, product->a);
  const Product key = without_numbers(match, product->b);
  const double scale = whole.coefficient * query.coefficient * key.coefficient;
  if (!(scale > 0) || !std::isfinite(scale)) return {};
  return Scores{query.factors[0], key.factors[0], product->transposes_b, scale};
}

struct Mask {
  Output shown;
  Output source;  // What `shown` is, or negates.
  double fill;    // What a hidden score becomes.
  bool is_added;  // The fill is added to a hidden score, and does not replace it.
};

Output before_broadcast(const Matcher& match, const Output& value) {
  const Outputs source = match.operands(value, "BroadcastTo");
  return source.empty() ? value : source[0];
}

// The mask, and the other branch, of a `where` that puts in a hiding score.
std::optional<std::pair<Mask, Output>> as_selection(const Matcher& match, const Output& value) {
  const Outputs parts = match.operands(value, "SelectV2");
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const double fill = match.number(parts[3 - i]).value_or(0);
    if (!(fill <= hiding_score)) continue;
    const Output condition = before_broadcast(match, parts[0]);
    return std::pair(Mask{i == 1 ? condition : logical_not(condition), condition, fill, false}, parts[i]);
  }
  return {};
}

std::optional<Mask> as_added_mask(const Matcher& match, const Output& whole_term) {
  const Output term = before_broadcast(match, whole_term);
  if (const auto selection = as_selection(match, term); selection && match.is_number(selection->second, 0))
    return Mask{selection->first.shown, selection->first.source, selection->first.fill, true};
  const std::optional<Tensor> constant = match.known().peek(term);
  if (!constant) return {};
  std::vector<bool> shown(constant->size());
  for (std::int64_t i = 0; i < constant->size(); ++i) {
    const double element = element_as_double(*constant, i);
    if (element != 0 && !(element <= hiding_score)) return {};
    shown[i] = element == 0;
  }
  const Output mask = term.graph().constant(Tensor::from(shown, constant->shape()));
  return Mask{mask, mask, hiding_score, true};
}

// Scores with or without a term that is added to them.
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

/// What a mask that is known hides.
struct Pattern {
  bool hides_nothing = true;
  bool is_causal = true;
  bool blinds_a_query = false;
};

Pattern pattern_of(const Tensor& shown, Extent queries, Extent keys) {
  const Shape shape = shown.shape();
  const std::int64_t columns = shape.rank() > 0 ? shape[shape.rank() - 1] : 1;
  const std::int64_t rows = shape.rank() > 1 ? shape[shape.rank() - 2] : 1;
  Pattern pattern = {.is_causal = queries == rows && keys == columns};
  for (std::int64_t start = 0; start < shown.size(); start += columns) {
    const bool* row = elements_of<bool>(shown) + start;
    const std::int64_t count = std::count(row, row + columns, true);
    const std::int64_t causal_count = std::min(start / columns % rows + 1, columns);
    pattern.hides_nothing = pattern.hides_nothing && count == columns;
    pattern.is_causal = pattern.is_causal && count == causal_count && std::count(row, row + count, true) == count;
    pattern.blinds_a_query = pattern.blinds_a_query || count == 0;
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

/// Builds the op for scores and values that were found, or finds that it would not give what the formula does.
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
    return scores_.bias ? with_nan_for_blind_queries(biased_keys()) : formula(attend());
  }

  std::optional<Formula> masked(const Mask& mask) {
    if (!find_scores_shape() || !fits_scores(mask.shown, shape_)) return {};
    const bool gives_nan = std::isinf(mask.fill);
    if (scores_.bias && !gives_nan) return {};  // A bias could take the other scores below the fill.
    const std::optional<Tensor> known = match_.known().peek(mask.shown);
    const Pattern pattern = known ? pattern_of(*known, shape_[shape_.size() - 2], shape_.back()) : unknown_pattern;
    options_.causal = pattern.is_causal && !pattern.hides_nothing;
    const bool is_read = scores_.bias || (!pattern.hides_nothing && !pattern.is_causal);
    if (is_read) operands_.push_back(mask.source);
    if (!pattern.hides_nothing && !pattern.is_causal) options_.mask = mask.shown;
    if (scores_.bias) return with_nan_for_blind_queries(logical_and(mask.shown, biased_keys()));
    if (!pattern.blinds_a_query) return formula(attend());
    if (gives_nan) return with_nan_for_blind_queries(mask.shown);
    if (mask.is_added) return {};
    return with_blind_queries(mask.shown, reduce_mean(value_, {.axes = {-2}, .keep_dims = true}));  // Equal weights.
  }

 private:
  static constexpr Pattern unknown_pattern = {.hides_nothing = false, .is_causal = false, .blinds_a_query = true};

  bool find_scores_shape() {
    if (!have_same_batch(scores_.query, scores_.key) || !have_same_batch(scores_.query, value_)) return false;
    shape_.back() = type_of(scores_.key).shape[shape_.size() - (scores_.transposes_key ? 2 : 1)];
    return !scores_.bias || fits_scores(*scores_.bias, shape_);
  }

  Output biased_keys() const { return not_equal(*scores_.bias, -std::numeric_limits<double>::infinity()); }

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

  // The op gives zeros to a query that sees no key. As written out, it gets `blind`.
  std::optional<Formula> with_blind_queries(const Output& shown, const Input& blind) {
    if (shown.shape().rank() == 0) return {};
    return formula(where(reduce_any(shown, {.axes = {-1}, .keep_dims = true}), attend(), blind));
  }

  std::optional<Formula> with_nan_for_blind_queries(const Output& shown) {
    if (is_guarded_) return formula(attend());
    return with_blind_queries(shown, std::numeric_limits<double>::quiet_NaN());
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
