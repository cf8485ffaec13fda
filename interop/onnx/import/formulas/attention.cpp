// softmax(scale * query keyᵀ, masked) value. Only a mask that hides keys altogether is taken into the op.
#include "../../../../ops/nn/attention.hpp"

#include <cmath>
#include <limits>

#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/linalg/diagonal.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "matcher.hpp"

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

std::optional<std::pair<Scores, std::optional<Mask>>> as_masked_scores(const Matcher& match, const Output& value) {
  if (const std::optional<Scores> scores = as_scores(match, value)) return std::pair(*scores, std::optional<Mask>());
  if (const auto selection = as_selection(match, value)) {
    const std::optional<Scores> scores = as_scores(match, selection->second);
    if (scores) return std::pair(*scores, std::optional(selection->first));
  }
  const Outputs terms = match.operands(value, "AddV2");
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const std::optional<Scores> scores = as_scores(match, terms[i]);
    const std::optional<Mask> mask = scores ? as_added_mask(match, terms[1 - i]) : std::nullopt;
    if (scores && mask) return std::pair(*scores, mask);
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

}  // namespace

std::optional<Formula> match_attention(const Matcher& match, const Output& value) {
  const std::optional<MatrixProduct> last = as_matrix_product(match, value);
  if (!last || last->transposes_b) return {};
  const std::optional<Output> guarded = without_nan_guard(match, last->a);
  const Outputs logits = match.operands(guarded.value_or(last->a), "Softmax");
  const auto found = logits.empty() ? std::nullopt : as_masked_scores(match, logits[0]);
  if (!found) return {};
  const auto& [scores, mask] = *found;
  if (!have_same_batch(scores.query, scores.key) || !have_same_batch(scores.query, last->b)) return {};
  const Output key = scores.transposes_key ? scores.key : matrix_transpose(scores.key);
  Outputs operands = {scores.query, scores.key, last->b};
  AttentionOptions options = {.scale = scores.scale};
  const auto attend = [&] { return attention(scores.query, key, last->b, options); };
  if (!mask) return Formula{attend(), operands};

  Extents shape = type_of(scores.query).shape;
  const int rank = shape.size();
  shape.back() = type_of(key).shape[rank - 2];
  if (!fits_scores(mask->shown, shape)) return {};
  if (const std::optional<Tensor> shown = match.known().peek(mask->shown)) {
    const Pattern pattern = pattern_of(*shown, shape[rank - 2], shape.back());
    options.causal = pattern.is_causal && !pattern.hides_nothing;
    if (!pattern.hides_nothing && !pattern.is_causal) options.mask = mask->shown;
    if (options.mask) operands.push_back(mask->source);
    if (!pattern.blinds_a_query) return Formula{attend(), operands};
  }
  // A query that sees no key gets zeros from the op. As written out, it gets NaN, or else equal weights.
  const bool gives_nan = std::isinf(mask->fill);
  if ((!gives_nan && mask->is_added) || mask->shown.shape().rank() == 0) return {};
  options.mask = mask->shown;
  operands.push_back(mask->source);
  if (gives_nan && guarded) return Formula{attend(), operands};
  const Input blind = gives_nan ? Input(std::numeric_limits<double>::quiet_NaN())
                                : reduce_mean(last->b, {.axes = {-2}, .keep_dims = true});
  return Formula{where(reduce_any(mask->shown, {.axes = {-1}, .keep_dims = true}), attend(), blind), operands};
}

}  // namespace symgrad::detail::onnx_import
