// The gradients of attention. They compute the weights again, a block of queries at a time.
#include "blocks.hpp"
#include "kernels.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// Finds the gradient of a block's scores.
template <class T>
class ScoreGradients : public AttentionBlocks<T> {
 public:
  using Blocks = AttentionBlocks<T>;
  using Blocks::in;

  explicit ScoreGradients(PrepareContext& c)
      : Blocks(c),
        transposed_values_(Blocks::reserve(c, in.keys * in.value_width)),
        score_grads_(Blocks::reserve(c, Blocks::most_rows * in.keys)) {}

  StridedMatrix<const T> transpose_values(const Task& task, int64_t key_head, int64_t visible) const {
    return this->transpose_rows(task, in.rows(task, value_input, key_head, visible), transposed_values_);
  }

  /// Returns that gradient times `factor`, in the layout of the weights. `dy` is the gradient of the block's results.
  StridedMatrix<T> of(const Task& task, const HeadOptions<T>& options, const WeightBlock<T>& block,
                      StridedMatrix<const T> dy, StridedMatrix<const T> transposed_values, T factor,
                      bool is_guarded) const {
    const StridedMatrix<T> ds = {task.scratch<T>(score_grads_), block.seen, 1};
    if (is_guarded) clear_unused_queries(block, dy);
    this->multiply(task, {block.rows, block.seen, in.value_width}, dy, transposed_values, ds, false, is_guarded);
    block.drop(options, ds);
    if (is_guarded) zero_unless_weighted(ds, block);
    this->softmax->backward(dtype_of<T>)(ds.data, block.weights.data, block.rows, block.seen, factor);
    if (is_guarded) zero_unless_weighted(ds, block);
    return ds;
  }

 private:
  // A query whose result has a gradient of zero passes none on, whatever it sees.
  void clear_unused_queries(const WeightBlock<T>& block, StridedMatrix<const T> dy) const {
    for (int64_t row = 0; row < block.rows; ++row) {
      bool is_used = false;
      for (int64_t column = 0; column < in.value_width; ++column) is_used |= dy.at(row, column) != 0;
      if (!is_used) std::fill_n(block.weights.from_row(row).data, block.seen, T(0));
    }
  }

  static void zero_unless_weighted(StridedMatrix<T> grads, const WeightBlock<T>& block) {
    for (int64_t i = 0; i < block.rows * block.seen; ++i)
      grads.data[i] = block.weights.data[i] == 0 ? 0 : grads.data[i];
  }

  int64_t transposed_values_, score_grads_;
};

/// The gradients of the queries, keys and values. One task takes a key head with its group. If that would make too few
/// tasks, each takes a part of a group, and a second stage adds up the parts.
template <class T>
class OperandGradients {
 public:
  explicit OperandGradients(PrepareContext& c) : scores_(c) {
    const AttentionOperands<T>& in = scores_.in;
    if (in.group > 1 && head_cost() >= least_part_cost) {
      parts_ = ceil_div(in.group, ceil_div(in.group, ceil_div(wanted_tasks, in.key_heads)));
    }
    if (parts_ == 1) return;
    const int64_t bytes = in.key_heads * (parts_ - 1) * in.keys * size_of(dtype_of<T>);
    part_sums_ = {c.workspace(bytes * in.width), c.workspace(bytes * in.value_width)};
  }

  void add_stages(PrepareContext& c) const {
    const AttentionOperands<T>& in = scores_.in;
    c.count_flops(2 * scores_.flops());
    const double part_cost = head_cost() * static_cast<double>(ceil_div(in.group, parts_));
    c.for_ranges(in.key_heads * parts_, part_cost, [*this](const Task& task, int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        if (!try_part(task, i / parts_, i % parts_, false)) try_part(task, i / parts_, i % parts_, true);
      }
    });
    if (parts_ == 1) return;
    const double key_cost = 0.2 * static_cast<double>(parts_ * (in.width + in.value_width));
    c.for_ranges(in.key_heads * in.keys, key_cost, [*this](const Task& task, int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) add_parts(task, i / scores_.in.keys, i % scores_.in.keys);
    });
  }

 private:
  static constexpr int64_t wanted_tasks = 8;
  static constexpr double least_part_cost = 100'000;  // Nanoseconds.

  // The backward pass has five products, where the forward pass has two.
  double head_cost() const { return 2.5 * scores_.cost(); }

  // Where a part accumulates the gradient of the keys or of the values. Part 0 uses the output itself.
  StridedMatrix<T> sums(const Task& task, int input, int64_t key_head, int64_t part) const {
    const AttentionOperands<T>& in = scores_.in;
    const int64_t width = input == key_input ? in.width : in.value_width;
    T* all = part == 0 ? task.output<T>(input) : task.workspace<T>(part_sums_[input - key_input]);
    const int64_t index = part == 0 ? key_head : key_head * (parts_ - 1) + part - 1;
    return {all + index * in.keys * width, width, 1};
  }

  void add_parts(const Task& task, int64_t key_head, int64_t key) const {
    for (const int input : {key_input, value_input}) {
      const StridedMatrix<T> total = sums(task, input, key_head, 0).from_row(key);
      for (int64_t part = 1; part < parts_; ++part) {
        const T* term = sums(task, input, key_head, part).from_row(key).data;
        for (int64_t column = 0; column < total.row; ++column) total.data[column] += term[column];
      }
    }
  }

  // Computes one part of a group, and returns whether all its results are finite.
  bool try_part(const Task& task, int64_t key_head, int64_t part, bool is_guarded) const {
    const AttentionOperands<T>& in = scores_.in;
    const int64_t first_head = key_head * in.group + part * in.group / parts_;
    const int64_t last_head = key_head * in.group + (part + 1) * in.group / parts_;
    const int64_t visible = in.visible_keys(task, first_head, last_head);
    const StridedMatrix<T> dk = sums(task, key_input, key_head, part);
    const StridedMatrix<T> dv = sums(task, value_input, key_head, part);
    std::fill_n(dk.data, in.keys * in.width, T(0));
    std::fill_n(dv.data, in.keys * in.value_width, T(0));
    const auto keys = scores_.as_matrix(task, in.rows(task, key_input, key_head, visible), 0);
    const auto transposed_keys = scores_.transpose_keys(task, key_head, visible);
    const auto transposed_values = scores_.transpose_values(task, key_head, visible);
    bool is_finite = true;
    for (int64_t head = first_head; head < last_head; ++head) {
      const StridedMatrix<T> dq = {task.output<T>(query_input) + head * in.queries * in.width, in.width, 1};
      const auto add_block = [&](const HeadOptions<T>& options, const WeightBlock<T>& block) {
        const auto [first, rows, seen, weights] = block;
        const auto queries = in.input(task, query_input, head).from_row(first);
        const auto dy = in.input(task, result_grad_input, head).from_row(first);
        const StridedMatrix<T> ds = scores_.of(task, options, block, dy, transposed_values, in.scale, is_guarded);
        block.drop(options, weights);
        scores_.multiply(task, {rows, in.width, seen}, ds, keys, dq.from_row(first), false, is_guarded);
        scores_.multiply(task, {seen, in.width, rows}, ds.transposed(), queries, dk, true, is_guarded);
        scores_.multiply(task, {seen, in.value_width, rows}, weights.transposed(), dy, dv, true, is_guarded);
      };
      scores_.for_each_block(task, head, {0, in.queries}, transposed_keys, is_guarded, add_block);
      is_finite = is_finite && scores_.is_finite_matrix(dq, in.queries);
    }
    // A non-finite key or value shows in dq. A non-finite query or dy spoils whole columns of dk or dv, so it is enough
    // to check their first rows.
    const int64_t first_key = std::min<int64_t>(in.keys, 1);
    return is_finite && scores_.is_finite_matrix(dk, first_key) && scores_.is_finite_matrix(dv, first_key);
  }

  ScoreGradients<T> scores_;
  int64_t parts_ = 1;
  std::array<int64_t, 2> part_sums_ = {};
};

/// The gradient of the bias. One task takes some rows of one of its matrices, and visits all the heads that share
/// them, so that no sum is stored for each head.
template <class T>
class BiasGradient {
 public:
  explicit BiasGradient(PrepareContext& c) : scores_(c) {
    const Shape shape = scores_.in.scores_shape();
    const Dims strides = broadcast_strides(c.shape(bias_input), row_major_strides(c.shape(bias_input)), shape);
    const int leading = shape.rank() - 2;
    own_ = sharing_ = head_strides_ = Dims::filled(leading, 1);
    for (int axis = 0; axis < leading; ++axis) {
      (strides[axis] != 0 ? own_ : sharing_)[axis] = shape[axis];
      head_strides_[axis] = product(shape, axis + 1, leading);
    }
    row_ = strides[leading];
    column_ = strides[leading + 1];
  }

  void add_stages(PrepareContext& c) const {
    const int64_t elements = c.output_shape(0).elements();
    c.for_ranges(elements, 0.1, [](const Task& task, int64_t first, int64_t last) {
      std::fill(task.output<T>(0) + first, task.output<T>(0) + last, T(0));
    });
    if (scores_.in.scores_shape().elements() == 0) return;
    const int64_t matrices = Shape::of(own_).elements();
    const int64_t queries = scores_.in.queries;
    const int64_t height = row_ != 0 ? round_up(ceil_div(queries, ceil_div(wanted_tasks, matrices)), 16) : queries;
    const int64_t bands = ceil_div(queries, height);
    const int64_t matrix_size = elements / matrices;
    const double cost =
        1.2 * scores_.cost() * static_cast<double>(scores_.in.heads) / static_cast<double>(matrices * bands);
    c.count_flops(scores_.flops());
    c.for_ranges(matrices * bands, cost, [=, *this](const Task& task, int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const StridedMatrix<T> sums = {task.output<T>(0) + i / bands * matrix_size, row_, column_};
        const int64_t top = i % bands * height;
        add_heads(task, i / bands, {top, std::min(top + height, queries)}, sums);
      }
    });
  }

 private:
  static constexpr int64_t wanted_tasks = 8;

  void add_heads(const Task& task, int64_t matrix, std::array<int64_t, 2> range, StridedMatrix<T> sums) const {
    const int64_t first_head = offset_of(matrix, own_, own_.size(), head_strides_);
    const int64_t heads = Shape::of(sharing_).elements();
    T* band = sums.from_row(range[0]).data;
    const int64_t band_size = (row_ != 0 ? range[1] - range[0] : 1) * (column_ != 0 ? scores_.in.keys : 1);
    for (const bool is_guarded : {false, true}) {
      for (int64_t i = 0; i < heads; ++i) {
        add_head(task, first_head + offset_of(i, sharing_, sharing_.size(), head_strides_), range, sums, is_guarded);
      }
      if (is_guarded || are_finite(dtype_of<T>, band, band_size)) return;
      std::fill_n(band, band_size, T(0));
    }
  }

  void add_head(const Task& task, int64_t head, std::array<int64_t, 2> range, StridedMatrix<T> sums,
                bool is_guarded) const {
    const AttentionOperands<T>& in = scores_.in;
    const int64_t visible = HeadOptions<T>(in, task, head).keys_seen_by(range[1]);
    const auto transposed_keys = scores_.transpose_keys(task, head / in.group, visible);
    const auto transposed_values = scores_.transpose_values(task, head / in.group, visible);
    const auto add_block = [&](const HeadOptions<T>& options, const WeightBlock<T>& block) {
      const auto dy = in.input(task, result_grad_input, head).from_row(block.first);
      block.for_each_row(scores_.of(task, options, block, dy, transposed_values, 1, is_guarded),
                         [&](const ScoreRow<T>& ds) {
                           for (int64_t key = 0; key < ds.count; ++key) sums.at(ds.query, key) += ds.data[key];
                         });
    };
    scores_.for_each_block(task, head, range, transposed_keys, is_guarded, add_block);
  }

  ScoreGradients<T> scores_;
  Dims own_, sharing_;  // The leading extents along which the bias varies, and those along which it is broadcast.
  Dims head_strides_;
  int64_t row_, column_;  // The strides of the output.
};

}  // namespace

void prepare_attention_grad(PrepareContext& c) {
  with_float(c.output_dtype(0), [&]<class T>(T) { OperandGradients<T>(c).add_stages(c); });
}

void prepare_attention_bias_grad(PrepareContext& c) {
  with_float(c.output_dtype(0), [&]<class T>(T) { BiasGradient<T>(c).add_stages(c); });
}

}  // namespace symgrad::detail
