// How attention's kernels find their operands, and what the options do to the scores of one head.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "../../../autodiff/cpu/dispatch.hpp"
#include "../../../autodiff/cpu/tiling.hpp"
#include "../../../autodiff/graph/prepare_context.hpp"
#include "inputs.hpp"
#include "loops.hpp"

namespace symgrad::detail {

template <class T>
struct StridedMatrix {
  T* data = nullptr;
  std::int64_t row = 0, column = 0;

  T& at(std::int64_t i, std::int64_t j) const { return data[i * row + j * column]; }
  StridedMatrix from_row(std::int64_t first) const { return {data + first * row, row, column}; }
  StridedMatrix transposed() const { return {data, column, row}; }
  operator StridedMatrix<const T>() const { return {data, row, column}; }
};

/// A head is one matrix of queries. Heads are numbered row-major over all the leading axes, and so are key heads.
/// Key head `k` serves the heads from `k * group` up to `(k + 1) * group`.
template <class T>
class AttentionOperands {
 public:
  explicit AttentionOperands(const PrepareContext& c)
      : queries(c.shape(query_input)[-2]),
        keys(c.shape(key_input)[-2]),
        width(c.shape(key_input)[-1]),
        value_width(c.shape(value_input)[-1]),
        heads(product(c.shape(query_input), 0, c.shape(query_input).rank() - 2)),
        key_heads(product(c.shape(key_input), 0, c.shape(key_input).rank() - 2)),
        group(heads / std::max<std::int64_t>(key_heads, 1)),
        is_causal(c.attr<bool>("causal")),
        is_biased(c.attr<bool>("biased")),
        drops(c.attr<bool>("drops")),
        mask_is_uniform(c.shape(mask_input).elements() == 1),
        scale(c.attr<T>("scale") != 0 ? c.attr<T>("scale")
                                      : 1 / std::sqrt(static_cast<T>(std::max<std::int64_t>(width, 1)))),
        loops(kernels<AttentionKernels>().of<T>()),
        scores_(c.shape(query_input).dims()),
        key_extents_(c.shape(key_input).dims()),
        dtypes_{c.dtype(query_input), c.dtype(key_input), c.dtype(value_input)} {
    scores_.back() = keys;
    for (int i = 0; i < c.inputs(); ++i) {
      is_scalar_[i] = c.shape(i).elements() == 1;
      strides_[i] =
          broadcasts_to_scores(i) ? broadcast_strides(c.shape(i), c.strides(i), scores_shape()) : c.strides(i);
    }
  }

  Shape scores_shape() const { return Shape::of(scores_); }
  /// What the softmax multiplies the scores by. Adding a bias has scaled them already.
  T softmax_scale() const { return is_biased ? 1 : scale; }
  bool is_widened(int input) const { return dtypes_[input] != dtype_of<T>; }

  /// One head's matrix of any input but the keys and the values.
  template <class Element = T>
  StridedMatrix<const Element> input(const Task& task, int i, std::int64_t head) const {
    const Dims& strides = strides_[i];
    const std::int64_t offset = is_scalar_[i] ? 0 : offset_of(head, scores_, scores_.size() - 2, strides);
    return {task.input<Element>(i) + offset, strides[strides.size() - 2], strides.back()};
  }

  /// The first `count` keys or values of one key head.
  StoredRows rows(const Task& task, int i, std::int64_t key_head, std::int64_t count) const {
    const Dims& strides = strides_[i];
    const std::int64_t offset = offset_of(key_head, key_extents_, key_extents_.size() - 2, strides);
    return {task.input(i) + offset * size_of(dtypes_[i]),
            dtypes_[i],
            count,
            i == key_input ? width : value_width,
            strides[strides.size() - 2],
            strides.back()};
  }

  /// Query `i` of that head may see the keys up to `i` plus this.
  std::int64_t offset(const Task& task, std::int64_t head) const {
    return is_causal ? std::clamp(*input<std::int64_t>(task, offset_input, head).data, -queries, keys) : keys;
  }

  /// How many keys the heads from `first` up to `last` may see. No kernel reads the others.
  std::int64_t visible_keys(const Task& task, std::int64_t first, std::int64_t last) const {
    std::int64_t most = 0;
    for (std::int64_t head = first; head < last; ++head) most = std::max(most, queries + offset(task, head));
    return std::min(most, keys);
  }

  std::int64_t queries, keys, width, value_width;
  std::int64_t heads, key_heads, group;
  bool is_causal, is_biased, drops, mask_is_uniform;
  T scale;
  const AttentionLoops<T>* loops;

 private:
  Dims scores_, key_extents_;
  std::array<DType, value_input + 1> dtypes_;
  std::array<Dims, result_grad_input + 1> strides_;
  std::array<bool, result_grad_input + 1> is_scalar_ = {};
};

/// The scores or the weights of one query, for `count` keys from `first_key` on.
template <class T>
struct ScoreRow {
  T* data;
  std::int64_t query, first_key, count;
};

/// The causal offset, the mask, the bias and the dropout of one head.
template <class T>
class HeadOptions {
 public:
  HeadOptions(const AttentionOperands<T>& operands, const Task& task, std::int64_t head)
      : operands_(operands),
        offset_(operands.offset(task, head)),
        mask_(operands.template input<bool>(task, mask_input, head)) {
    if (operands.is_biased) bias_ = operands.input(task, bias_input, head);
    if (!operands.drops) return;
    query_draws_ = operands.template input<std::int32_t>(task, query_draws_input, head);
    key_draws_ = operands.template input<std::int32_t>(task, key_draws_input, head);
    threshold_ = *operands.template input<std::int32_t>(task, threshold_input, head).data;
  }

  /// How many keys the first `queries` queries may see.
  std::int64_t keys_seen_by(std::int64_t queries) const {
    return std::clamp<std::int64_t>(queries + offset_, 0, operands_.keys);
  }

  /// Adds the bias, and gives hidden keys a score of -inf. Returns false if all are hidden.
  bool bias_and_hide(const ScoreRow<T>& scores) const {
    if (!operands_.is_biased) return hide(scores, hidden_score);
    operands_.loops->add_bias(scores.data, scores.count, operands_.scale, first_of(bias_, scores), bias_.column);
    const auto is_shown = [](T score) { return score != hidden_score; };
    return hide(scores, hidden_score) && std::any_of(scores.data, scores.data + scores.count, is_shown);
  }

  /// Resets the weights of masked keys to 0. A NaN among the other scores makes the softmax fill the whole row with
  /// NaN.
  void clear_hidden(const ScoreRow<T>& weights) const {
    hide(weights, 0);
    for (std::int64_t i = 0; operands_.is_biased && i < weights.count; ++i) {
      if (bias_.at(weights.query, weights.first_key + i) == hidden_score) weights.data[i] = 0;
    }
  }

  void drop(const ScoreRow<T>& weights) const {
    if (threshold_ == 0) return;
    operands_.loops->drop(weights.data, weights.count, query_draws_.at(weights.query, 0), threshold_,
                          first_of(key_draws_, weights), key_draws_.column);
  }

 private:
  static constexpr T hidden_score = -std::numeric_limits<T>::infinity();

  template <class Element>
  static const Element* first_of(StridedMatrix<const Element> matrix, const ScoreRow<T>& row) {
    return matrix.data + row.query * matrix.row + row.first_key * matrix.column;
  }

  // Applies the causal offset and the mask. Returns whether they show any key.
  bool hide(const ScoreRow<T>& row, T hidden) const {
    std::int64_t end = std::clamp<std::int64_t>(row.query + offset_ + 1 - row.first_key, 0, row.count);
    if (operands_.mask_is_uniform && !*mask_.data) end = 0;
    std::fill(row.data + end, row.data + row.count, hidden);
    if (operands_.mask_is_uniform) return end > 0;
    return operands_.loops->apply_mask(row.data, end, hidden, first_of(mask_, row), mask_.column);
  }

  const AttentionOperands<T>& operands_;
  std::int64_t offset_;
  StridedMatrix<const bool> mask_;
  StridedMatrix<const T> bias_;
  StridedMatrix<const std::int32_t> query_draws_, key_draws_;
  std::int32_t threshold_ = 0;
};

}  // namespace symgrad::detail
