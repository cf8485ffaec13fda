// Random ops. Each row has its own key, so it draws the same whichever others are drawn with it.
#include "../../../ops/array/dims.hpp"
#include "../../../ops/array/shape.hpp"
#include "rules.hpp"

namespace symgrad::detail {
namespace {

// Builds the node on `operands`, followed by the inputs that make up its key. At least one of those is batched, even if
// all rows share them.
Output with_row_keys(const BatchStep& s, Outputs operands) {
  const auto first = static_cast<int>(operands.size());
  std::vector<Input> extents;
  bool has_rows = false;
  for (int i = first; i < s.node.input_count(); ++i) {
    if (s.rank(i) > 0) extents = dims_of(s.input(i), s.is_batched(i) ? 1 : 0);
    has_rows = has_rows || s.is_batched(i);
  }
  for (int i = first; i < s.node.input_count(); ++i) {
    const bool stays = has_rows && !s.is_batched(i) && s.rank(i) == 0;
    const auto rank = static_cast<int>(extents.size());
    operands.push_back(stays ? s.input(i) : broadcast_to(s.aligned(i, rank), s.batcher.with_count(extents)));
  }
  return s.clone(operands)[0];
}

// Input 0 is the shape of the result, and the others before the key are scalars that the rows must share.
void batch_draws_of_shape(BatchStep& s, int first_key) {
  Outputs operands;
  for (int i = 0; i < first_key; ++i) {
    if (s.is_batched(i)) return;
    operands.push_back(s.input(i));
  }
  operands[0] = ShapeInput(s.batcher.with_count(s.output_extents())).output_in(s.input(0).graph());
  s.set(0, with_row_keys(s, operands));
}

void batch_multinomial(BatchStep& s) {
  if (s.is_batched(1) || s.node.input_count() == 2) return;
  const Output draws = with_row_keys(s, {with_axes_joined(s.batched(0), 0), s.input(1)});
  s.set(0, reshape(draws, s.batcher.with_count(s.output_extents())));
}

void batch_random_gamma(BatchStep& s) {
  if (s.is_batched(0) || s.node.input_count() == 2) return;
  const int sample_axes = s.node.outputs[0].shape.size() - s.rank(1);
  s.set(0, with_axis_moved(with_row_keys(s, {s.input(0), s.batched(1)}), sample_axes, 0));
}

}  // namespace

void add_random_batching(BatchingRegistry& registry) {
  add_rule(registry, {"RandomUniform", "RandomStandardNormal", "TruncatedNormal"},
           [](BatchStep& s) { batch_draws_of_shape(s, 1); });
  add_rule(registry, {"RandomUniformInt"}, [](BatchStep& s) { batch_draws_of_shape(s, 3); });
  add_rule(registry, {"Multinomial"}, batch_multinomial);
  add_rule(registry, {"RandomGamma"}, batch_random_gamma);
  add_rule(registry, {"RandomShuffle"}, batch_expansion);
}

}  // namespace symgrad::detail
