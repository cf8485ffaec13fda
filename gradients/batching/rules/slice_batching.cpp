// Slices under shared subscripts stay views. Where each row has its own, they become gathers.
#include "../../../ops/array/dims.hpp"
#include "../../../ops/array/fill.hpp"
#include "../../../ops/array/gather.hpp"
#include "../../../ops/array/gradient_ops.hpp"
#include "../../../ops/array/join.hpp"
#include "../../../ops/array/selection.hpp"
#include "../../../ops/array/slice.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../backpropagate.hpp"
#include "rules.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// Element `i` of an input, if it is the same number in every run.
std::optional<int64_t> fixed_element(const BatchStep& s, int input, int i) {
  const std::vector<Extent>& values = s.node.inputs[input].type().values;
  return !values.empty() && values[i].is_known() ? std::optional(values[i].value()) : std::nullopt;
}

void batch_block(BatchStep& s) {
  if (s.is_batched(2)) return;
  if (!s.is_batched(1))
    return s.apply({s.input(0), prepended(0, s.input(1)), prepended(s.batcher.count(), s.input(2))});
  const std::vector<Input> extents = s.output_extents();
  s.apply_to_rows([&](const Outputs& row) {
    Output x = row[0];
    // Axes with fixed starts go first, since a batched gather copies the other axes for each row.
    for (const bool is_fixed : {true, false}) {
      for (int axis = 0; axis < s.rank(0); ++axis) {
        const std::optional<int64_t> start = fixed_element(s, 1, axis);
        if (start.has_value() != is_fixed || (start == 0 && type_of(x).shape[axis] == s.node.outputs[0].shape[axis]))
          continue;
        const Output places = range(0, extents[axis].output_in(x.graph(), DType::int64));
        x = gather(x, places + (start ? Input(*start) : Input(cast<int64_t>(row[1][axis]))), axis);
      }
    }
    return Outputs{x};
  });
}

// Applies the op with a first subscript that takes all rows, by extending its begin, end, strides and masks.
void apply_with_whole_axis(BatchStep& s, Outputs operands) {
  for (const int input : {1, 2, 3}) operands[input] = prepended(input == 3 ? 1 : 0, operands[input]);
  Attrs masks = slice_masks();
  for (Attr& mask : masks) {
    const bool is_bound = mask.name == "begin_mask" || mask.name == "end_mask";
    mask.value = s.attr<int64_t>(mask.name) << 1 | (is_bound ? 1 : 0);
  }
  s.set(0, apply_op(*s.node.op, operands, masks)[0]);
}

/// A StridedSlice as a slice with fixed subscripts, and a gather for each of the others.
class GatheredSlice {
 public:
  GatheredSlice(const BatchStep& s, const Extents& whole) : s_(s), selection_(planned_selection(s.node, whole)) {
    const auto count = static_cast<int>(s.node.inputs[1].type().shape[0].value());
    for (int i = 0; i < count; ++i) {
      const bool is_index = has(i, "shrink_axis_mask");
      const bool is_fixed = has(i, "ellipsis_mask") || has(i, "new_axis_mask") ||
                            ((fixed_element(s, 1, i) || (has(i, "begin_mask") && !is_index)) &&
                             (fixed_element(s, 2, i) || has(i, "end_mask") || is_index));
      const std::optional<int64_t> step = fixed_element(s, 3, i);
      is_possible_ = is_possible_ && step && (is_fixed || is_index || step == 1);
      gathered_ |= is_fixed ? 0 : int64_t{1} << i;
      for (const int input : {1, 2, 3}) bounds_[input - 1].push_back(fixed_element(s, input, i).value_or(1));
    }
  }

  bool is_possible() const { return is_possible_; }

  /// `extents` are those of the result.
  Output of(const Output& x, const Output& begin, const std::vector<Input>& extents) const {
    const Attrs masks = {{"begin_mask", s_.attr<int64_t>("begin_mask") | gathered_},
                         {"end_mask", s_.attr<int64_t>("end_mask") | gathered_},
                         {"ellipsis_mask", s_.attr<int64_t>("ellipsis_mask")},
                         {"new_axis_mask", s_.attr<int64_t>("new_axis_mask")},
                         {"shrink_axis_mask", s_.attr<int64_t>("shrink_axis_mask") & ~gathered_}};
    Output part = apply_op(strided_slice_op(), {x, bounds_[0], bounds_[1], bounds_[2]}, masks)[0];
    // Skip a slice that takes everything, since its gradient would cost as much as all of `x`.
    const auto is_one = [](Extent step) { return step == 1; };
    if (type_of(part).shape == type_of(x).shape && std::ranges::all_of(selection_.steps, is_one)) part = x;
    const int spare = x.shape().rank() - static_cast<int>(std::ranges::count_if(selection_.subscripts, is_given));
    int axis = 0;
    for (int i = 0; i < std::ssize(bounds_[0]); ++i) {
      const bool is_index = has(i, "shrink_axis_mask") && !has(i, "new_axis_mask");
      if ((gathered_ >> i & 1) != 0) {
        const Output length = dim(part, axis);
        Output start = cast<int64_t>(begin[i]);
        // An index that is out of range stays as it was given, for the message.
        start = where(is_index ? logical_and(start < 0, start >= -length) : start < 0, start + length, start);
        if (!is_index) {
          start = has(i, "begin_mask") ? zeros_like(length) : clip_by_value(start, 0, length);
          start += range(0, extents[axis].output_in(x.graph(), DType::int64));
        }
        part = gather(part, start, axis);
      }
      axis += has(i, "ellipsis_mask") ? spare : is_index ? 0 : 1;
    }
    return part;
  }

 private:
  static bool is_given(int64_t subscript) { return subscript >= 0; }
  bool has(int subscript, const char* mask) const { return (s_.attr<int64_t>(mask) >> subscript & 1) != 0; }

  const BatchStep& s_;
  Selection selection_;
  std::array<std::vector<int64_t>, 3> bounds_;
  int64_t gathered_ = 0;
  bool is_possible_ = true;
};

void batch_strided_slice(BatchStep& s) {
  if (s.is_only_batched(0)) return apply_with_whole_axis(s, s.all_as_given());
  const GatheredSlice slice(s, s.node.inputs[0].type().shape);
  if (!slice.is_possible()) return;
  const std::vector<Input> extents = s.output_extents();
  s.apply_to_rows([&](const Outputs& row) { return Outputs{slice.of(row[0], row[1], extents)}; });
}

void batch_strided_slice_grad(BatchStep& s) {
  if (s.is_only_batched(4)) {
    Outputs operands = s.all_as_given();
    operands[0] = prepended(s.batcher.count(), operands[0]);
    return apply_with_whole_axis(s, operands);
  }
  const GatheredSlice slice(s, s.node.outputs[0].shape);
  if (s.is_batched(0) || !slice.is_possible() || !is_float(s.input(4).dtype())) return;
  s.apply_to_rows([&](const Outputs& row) {
    const Output whole = fill(row[0], Input(0).output_like(row[4]));
    const Seed seed = {slice.of(whole, row[1], dims_of(row[4])), row[4]};
    return Outputs{backpropagate({seed}, {whole}, registry_or_standard(nullptr))[0].value().dense()};
  });
}

}  // namespace

void add_slice_batching(BatchingRegistry& registry) {
  add_rule(registry, {"Slice"}, batch_block);
  add_rule(registry, {"StridedSlice"}, batch_strided_slice);
  add_rule(registry, {"StridedSliceGrad"}, batch_strided_slice_grad);
}

}  // namespace symgrad::detail
