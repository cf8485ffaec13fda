// Attention for a few queries, as in decoding, where the time goes into reading the keys and the values.
//
// A task reads one chunk of the visible keys of one key head, for all the queries of its group. Each chunk has a
// softmax of its own, and a second stage joins their results. The chunks depend on how many keys are visible, and not
// on how many there are, so the capacity of a cache changes neither the time nor the bits.
#include "../../../autodiff/cpu/finite.hpp"
#include "../softmax_rows.hpp"
#include "kernels.hpp"
#include "operands.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

template <class T>
class FewQueries {
 public:
  explicit FewQueries(PrepareContext& c)
      : in_(c),
        rows_(in_.group * in_.queries),
        most_chunks_(
            std::clamp<int64_t>(ceil_div(in_.keys, least_chunk_keys), 1, ceil_div(wanted_tasks, in_.key_heads))),
        softmax_(kernels<SoftmaxKernels>().loop(dtype_of<T>, SoftmaxResult::probabilities_and_norms)),
        queries_(c.scratch(rows_ * in_.width * size)),
        weights_(c.scratch(rows_ * chunk_keys(in_.keys) * size)),
        sees_(c.scratch(rows_)),
        own_norms_(c.scratch(rows_ * norm_size)),
        buffer_(c.scratch(attention_block_keys * std::max(in_.width, in_.value_width) * size)) {
    if (most_chunks_ == 1) return;
    results_ = c.workspace(in_.key_heads * most_chunks_ * rows_ * in_.value_width * size);
    norms_ = c.workspace(in_.key_heads * most_chunks_ * rows_ * norm_size);
  }

  void add_stages(PrepareContext& c) const {
    const auto columns = static_cast<double>(in_.width + in_.value_width);
    const auto rows = static_cast<double>(rows_);
    const double key_cost = columns * size * (loaded_byte_cost + rows * multiplied_byte_cost);
    const double chunk_cost = static_cast<double>(std::min(chunk_keys(in_.keys), in_.keys)) * key_cost + 30 * rows;
    c.count_flops(2 * static_cast<double>(in_.key_heads * in_.keys) * rows * columns);
    c.for_ranges(in_.key_heads * most_chunks_, chunk_cost, [*this](const Task& task, int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) attend(task, i / most_chunks_, i % most_chunks_);
    });
    if (most_chunks_ == 1) return;
    const double join_cost =
        static_cast<double>(most_chunks_ * rows_) * (10 + 0.2 * static_cast<double>(in_.value_width));
    c.for_ranges(in_.key_heads, join_cost, [*this](const Task& task, int64_t first, int64_t last) {
      for (int64_t key_head = first; key_head < last; ++key_head) join_chunks(task, key_head);
    });
  }

 private:
  static constexpr int64_t size = sizeof(T);
  static constexpr int64_t norm_size = sizeof(SoftmaxNorm<T>);
  static constexpr int64_t wanted_tasks = 16;
  static constexpr int64_t least_chunk_keys = 128;
  // Nanoseconds to load a byte of a key or value, and to multiply it by one query's row.
  static constexpr double loaded_byte_cost = 0.03;
  static constexpr double multiplied_byte_cost = 0.008;
  // The norm for a query that sees no key of a chunk. Its exponentials add up to 0.
  static constexpr SoftmaxNorm<T> empty_norm = {-std::numeric_limits<T>::infinity(), -1, 0};

  int64_t visible_keys(const Task& task, int64_t key_head) const {
    return in_.visible_keys(task, key_head * in_.group, (key_head + 1) * in_.group);
  }
  int64_t chunk_keys(int64_t visible) const {
    return std::max(least_chunk_keys, round_up(ceil_div(visible, most_chunks_), attention_block_keys));
  }
  int64_t chunks(int64_t visible) const { return std::max<int64_t>(ceil_div(visible, chunk_keys(visible)), 1); }

  T* result_of(const Task& task, int64_t key_head) const {
    return task.output<T>(0) + key_head * rows_ * in_.value_width;
  }
  T* chunk_result(const Task& task, int64_t key_head, int64_t chunk) const {
    return task.workspace<T>(results_) + (key_head * most_chunks_ + chunk) * rows_ * in_.value_width;
  }
  SoftmaxNorm<T>* chunk_norms(const Task& task, int64_t key_head, int64_t chunk) const {
    return task.workspace<SoftmaxNorm<T>>(norms_) + (key_head * most_chunks_ + chunk) * rows_;
  }

  void attend(const Task& task, int64_t key_head, int64_t chunk) const {
    const int64_t visible = visible_keys(task, key_head);
    if (chunk >= chunks(visible)) return;
    const bool is_whole = chunks(visible) == 1;
    const int64_t first = chunk * chunk_keys(visible);
    const int64_t count = std::min(chunk_keys(visible), visible - first);
    compute_weights(task, key_head, first, count,
                    is_whole ? task.scratch<SoftmaxNorm<T>>(own_norms_) : chunk_norms(task, key_head, chunk));

    T* result = is_whole ? result_of(task, key_head) : chunk_result(task, key_head, chunk);
    const StoredRows values = in_.rows(task, value_input, key_head, visible).part(first, count);
    const auto mix = [&](bool is_guarded) {
      in_.loops->mix(result, task.scratch<T>(weights_), rows_, values, task.scratch<T>(buffer_), is_guarded);
    };
    mix(false);
    if (!are_finite(dtype_of<T>, result, rows_ * in_.value_width)) mix(true);  // The cause may be a masked inf or NaN.
  }

  // Leaves the weights of `count` keys, from `first` on, in scratch.
  void compute_weights(const Task& task, int64_t key_head, int64_t first, int64_t count, SoftmaxNorm<T>* norms) const {
    T* weights = task.scratch<T>(weights_);
    bool* sees = task.scratch<bool>(sees_);
    const auto for_each_row = [&](const auto& visit) {
      for (int64_t member = 0; member < in_.group; ++member) {
        const HeadOptions<T> options(in_, task, key_head * in_.group + member);
        for (int64_t query = 0; query < in_.queries; ++query) {
          const int64_t row = member * in_.queries + query;
          visit(options, row, ScoreRow<T>{weights + row * count, query, first, count});
        }
      }
    };
    const StoredRows keys = in_.rows(task, key_input, key_head, first + count).part(first, count);
    in_.loops->score(weights, packed_queries(task, key_head), rows_, keys, task.scratch<T>(buffer_));
    for_each_row([&](const HeadOptions<T>& options, int64_t row, const ScoreRow<T>& scores) {
      sees[row] = options.bias_and_hide(scores);
    });
    softmax_(weights, weights, rows_, count, norms, in_.softmax_scale());
    for_each_row([&](const HeadOptions<T>& options, int64_t row, const ScoreRow<T>& shares) {
      if (sees[row]) return options.drop(shares);
      std::fill_n(shares.data, count, T(0));
      norms[row] = empty_norm;
    });
  }

  const T* packed_queries(const Task& task, int64_t key_head) const {
    T* packed = task.scratch<T>(queries_);
    for (int64_t member = 0; member < in_.group; ++member) {
      const StridedMatrix<const T> from = in_.input(task, query_input, key_head * in_.group + member);
      const auto* bytes = reinterpret_cast<const std::byte*>(from.data);
      in_.loops->copy(packed + member * in_.queries * in_.width,
                      {bytes, dtype_of<T>, in_.queries, in_.width, from.row, from.column});
    }
    return packed;
  }

  // Averages the chunks' results, each weighted by its share of the softmax's denominator.
  void join_chunks(const Task& task, int64_t key_head) const {
    const int64_t count = chunks(visible_keys(task, key_head));
    if (count == 1) return;
    for (int64_t row = 0; row < rows_; ++row) {
      T top = empty_norm.top;
      for (int64_t chunk = 0; chunk < count; ++chunk) top = std::max(top, chunk_norms(task, key_head, chunk)[row].top);
      std::array<T, wanted_tasks> sums;
      T total = 0;
      for (int64_t chunk = 0; chunk < count; ++chunk) {
        const SoftmaxNorm<T> norm = chunk_norms(task, key_head, chunk)[row];
        const bool is_empty = norm.excess == empty_norm.excess;
        sums[chunk] = is_empty ? 0 : std::exp((norm.top - top) * in_.softmax_scale()) * (1 + norm.excess);
        total += sums[chunk];
      }
      T* result = result_of(task, key_head) + row * in_.value_width;
      std::fill_n(result, in_.value_width, T(0));
      for (int64_t chunk = 0; chunk < count; ++chunk) {
        if (sums[chunk] == 0) continue;
        const T share = sums[chunk] / total;
        const T* part = chunk_result(task, key_head, chunk) + row * in_.value_width;
        for (int64_t column = 0; column < in_.value_width; ++column) result[column] += share * part[column];
      }
    }
  }

  AttentionOperands<T> in_;
  int64_t rows_;  // The queries of all the heads of a group.
  int64_t most_chunks_;
  SoftmaxLoop softmax_;
  int64_t queries_, weights_, sees_, own_norms_, buffer_;  // In scratch.
  int64_t results_ = 0, norms_ = 0;                        // In the workspace.
};

}  // namespace

bool has_few_queries(const PrepareContext& c) {
  constexpr int64_t most_queries = 4;
  return c.shape(query_input)[-2] <= most_queries;
}

void prepare_attention_of_few_queries(PrepareContext& c) {
  if (c.output_shape(0).elements() == 0) return;
  with_float(c.output_dtype(0), [&]<class T>(T) { FewQueries<T>(c).add_stages(c); });
}

}  // namespace symgrad::detail
