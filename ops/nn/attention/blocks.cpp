// The forward pass for many queries. One task takes whole heads.
#include "blocks.hpp"

#include "kernels.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

template <class T>
class AttentionForward {
 public:
  explicit AttentionForward(PrepareContext& c) : blocks_(c) {
    const AttentionOperands<T>& in = blocks_.in;
    if (in.is_widened(value_input)) wide_values_ = blocks_.reserve(c, in.keys * in.value_width);
  }

  void add_stages(PrepareContext& c) const {
    c.count_flops(blocks_.flops());
    c.for_ranges(blocks_.in.heads, blocks_.cost(), [*this](const Task& task, int64_t first, int64_t last) {
      for (int64_t head = first; head < last; ++head) {
        if (!try_head(task, head, false)) try_head(task, head, true);
      }
    });
  }

 private:
  // Computes one head, and returns whether all its results are finite.
  bool try_head(const Task& task, int64_t head, bool is_guarded) const {
    const AttentionOperands<T>& in = blocks_.in;
    const int64_t key_head = head / in.group;
    const int64_t visible = in.visible_keys(task, head, head + 1);
    const auto keys = blocks_.transpose_keys(task, key_head, visible);
    const auto values = blocks_.as_matrix(task, in.rows(task, value_input, key_head, visible), wide_values_);
    const StridedMatrix<T> result = {task.output<T>(0) + head * in.queries * in.value_width, in.value_width, 1};
    const auto mix = [&](const HeadOptions<T>& options, const WeightBlock<T>& block) {
      block.drop(options, block.weights);
      blocks_.multiply(task, {block.rows, in.value_width, block.seen}, block.weights, values,
                       result.from_row(block.first), false, is_guarded);
    };
    blocks_.for_each_block(task, head, {0, in.queries}, keys, is_guarded, mix);
    return blocks_.is_finite_matrix(result, in.queries);
  }

  AttentionBlocks<T> blocks_;
  int64_t wide_values_ = 0;
};

}  // namespace

void prepare_attention_in_blocks(PrepareContext& c) {
  with_float(c.output_dtype(0), [&]<class T>(T) { AttentionForward<T>(c).add_stages(c); });
}

}  // namespace symgrad::detail
