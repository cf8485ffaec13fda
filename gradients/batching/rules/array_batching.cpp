// Batching rules of ops that reshape, join, pad or reduce. Each applies the same op, with its axes shifted by one.
#include "../../../autodiff/graph/forms.hpp"
#include "../../../ops/array/dims.hpp"
#include "../../../ops/array/fill.hpp"
#include "../../../ops/array/join.hpp"
#include "../../../ops/array/pad.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../../ops/reduce/reduce.hpp"
#include "rules.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

void batch_reshape(BatchStep& s) {
  if (!s.is_only_batched(0)) return;
  s.results[0] = {reshape(s.input(0), s.batcher.with_count(s.output_extents())), true, s.inputs[0].units};
}

void batch_checked_shape(BatchStep& s) {
  if (!s.is_only_batched(0)) return;
  s.apply({s.input(0), prepended(s.batcher.count(), s.input(1))});
  s.results[0].units = s.inputs[0].units;
}

// The result is input 0. The other inputs only order it or check it.
void batch_first_input(BatchStep& s) {
  s.apply(s.all_as_given(), s.is_batched(0));
  s.results[0].units = s.inputs[0].units;
}

void batch_broadcast(BatchStep& s) {
  if (!s.is_only_batched(0)) return;
  s.set(0, broadcast_to(s.aligned(0, s.node.outputs[0].shape.size()), s.batcher.with_count(s.output_extents())));
}

void batch_sum_to_shape(BatchStep& s) {
  if (!s.is_only_batched(0)) return;
  const std::vector<Input> shape = s.batcher.with_count(s.output_extents());
  std::vector<Input> kept = shape;
  kept.insert(kept.begin() + 1, s.rank(0) + 1 - shape.size(), 1);
  s.set(0, reshape(sum_to_shape(s.input(0), kept), shape));
}

void batch_transpose(BatchStep& s) {
  std::vector<int> order = {0};
  for (const int axis : fixed_axes(s.input(1), s.rank(0))) order.push_back(axis + 1);
  s.set(0, transpose(s.input(0), order));
}

// The inputs from `first` up to `end` are data, and input `axes` names axes of them.
void batch_along_axes(BatchStep& s, int first, int end, int axes) {
  const ValueType& type = s.node.inputs[axes].type();
  if (!(product(type.shape) == std::ssize(type.values)) || !std::ranges::all_of(type.values, &Extent::is_known)) return;
  Outputs operands = s.all_as_given();
  for (int i = 0; i < s.node.input_count(); ++i) {
    if (i >= first && i < end) {
      operands[i] = s.batched(i);
    } else if (s.is_batched(i)) {
      return;
    }
  }
  std::vector<std::int32_t> moved;
  for (const Extent axis : type.values) moved.push_back(static_cast<int>(axis.value()) + (axis.value() < 0 ? 0 : 1));
  operands[axes] = operands[axes].graph().constant(Tensor::from(moved, to_shape(type.shape)));
  s.apply(operands);
}

int axis_attr(const BatchStep& s) { return s.attr<int>("axis") + (s.attr<int>("axis") < 0 ? 0 : 1); }

void batch_unpack(BatchStep& s) {
  const Attrs attrs = {{"num", s.attr<int64_t>("num")}, {"axis", int64_t{axis_attr(s)}}};
  const Outputs parts = apply_op(*s.node.op, {s.input(0)}, attrs);
  for (int i = 0; i < std::ssize(parts); ++i) s.set(i, parts[i]);
}

void batch_pad(BatchStep& s) {
  if (s.is_batched(1)) return;
  if (s.node.input_count() > 2 && s.is_batched(2)) {
    return s.apply_to_rows([](const Outputs& row) {
      const Output is_padding = pad(fill(shape_of(row[0]), Input(false).output_in(row[0].graph())), row[1], true);
      return Outputs{where(is_padding, row[2], pad(row[0], row[1]))};
    });
  }
  Outputs operands = s.all_as_given();
  const Output flat = concat({std::vector<int64_t>{0, 0}, reshape(cast<int64_t>(operands[1]), {2 * s.rank(0)})}, 0);
  operands[1] = reshape(flat, {s.rank(0) + 1, 2});
  s.apply(operands);
}

}  // namespace

void add_array_batching(BatchingRegistry& registry) {
  using Step = BatchStep;
  add_rule(registry, {"Reshape", "ExpandDims", "Squeeze"}, batch_reshape);
  add_rule(registry, {"CheckedShape"}, batch_checked_shape);
  add_rule(registry, {"Identity", "StopGradient", "Checked", "After"}, batch_first_input);
  add_rule(registry, {"BroadcastTo"}, batch_broadcast);
  add_rule(registry, {"SumToShape"}, batch_sum_to_shape);
  add_rule(registry, {"Transpose"}, batch_transpose);
  add_rule(registry,
           {"Sum", "Mean", "Prod", "Max", "Min", "All", "Any", "ArgMax", "ArgMin", "Cumsum", "Cumprod", "ReverseV2"},
           [](Step& s) { batch_along_axes(s, 0, 1, 1); });
  add_rule(registry, {"LinearRecurrence"}, [](Step& s) { batch_along_axes(s, 0, 2, 2); });
  add_rule(registry, {"Split"}, [](Step& s) { batch_along_axes(s, 1, 2, 0); });
  add_rule(registry, {"SplitV"}, [](Step& s) { batch_along_axes(s, 0, 1, 2); });
  add_rule(registry, {"ConcatV2"},
           [](Step& s) { batch_along_axes(s, 0, s.node.input_count() - 1, s.node.input_count() - 1); });
  add_rule(registry, {"Pack"}, [](Step& s) { s.set(0, stack(s.all_batched(), axis_attr(s))); });
  add_rule(registry, {"Unpack"}, batch_unpack);
  add_rule(registry, {"Pad", "PadV2"}, batch_pad);
  add_rule(registry, {"Sort", "TopKV2", "MatrixBandPart"}, [](Step& s) {
    if (s.is_only_batched(0)) s.apply(s.all_as_given());
  });
  add_rule(registry,
           {"AddN", "Select", "ClipByValue", "Fill", "OneHot", "Tile", "IdentityN", "PlaceholderWithDefault",
            "SpaceToBatchND", "BatchToSpaceND"},
           batch_expansion);
}

}  // namespace symgrad::detail
