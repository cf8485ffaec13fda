// TensorFlow has no Scan, so one is written to a file as a While that carries its stacks and fills them row by row.
#include "../array/dims.hpp"
#include "../array/fill.hpp"
#include "../array/gather.hpp"
#include "../array/join.hpp"
#include "../array/scatter.hpp"
#include "../array/slice.hpp"
#include "../elementwise/elementwise.hpp"
#include "scan_builder.hpp"

namespace symgrad::detail {
namespace {

// The extent `wanted` as an operand. It is taken from an input that has it, or else from `axis` of `sample()`.
Input extent_of_stack(const Outputs& inputs, Extent wanted, int axis, const std::function<Output()>& sample) {
  if (wanted.is_known()) return wanted.value();
  for (const Output& input : inputs) {
    const Extents& shape = type_of(input).shape;
    const Extent* found = std::ranges::find(shape, wanted);
    if (found != shape.end()) return dim(input, static_cast<int>(found - shape.begin()));
  }
  return dim(sample(), axis);
}

// The results of the first step, for their shapes. Slices of zeros stand in only if there are no steps, since an op
// such as a solve would fail on them.
Outputs sample_step(const Node& node, const ScanLayout& layout) {
  Outputs arguments = node.inputs();
  const Output zero = Input(0).output_like(arguments[0]);
  const Output index = node.attr<bool>("reverse") ? maximum(arguments[0] - 1, 0) : zero;
  arguments[0] = index;
  for (int i = layout.first_slice; i < layout.first_capture; ++i) {
    const Output zeros = fill(dims_of(arguments[i], 1), cast(zero, arguments[i].dtype()));
    arguments[i] = gather(concat({slice(arguments[i], {Slice{index, index + 1}}), expand_dims(zeros, 0)}, 0), zero);
  }
  return InlinedBody(node.graph(), *node.attr<BodyPointer>("body"), arguments).results();
}

Outputs empty_stacks(const Node& node, const ScanLayout& layout) {
  const Outputs inputs = node.inputs();
  const Outputs outputs = node.outputs();
  Outputs samples;
  Outputs stacks;
  for (std::size_t i = layout.carries; i < outputs.size(); ++i) {
    const auto sample = [&] { return (samples.empty() ? samples = sample_step(node, layout) : samples)[i]; };
    const Extents& shape = type_of(outputs[i]).shape;
    std::vector<Input> extents = {inputs[0]};
    for (int axis = 1; axis < shape.size(); ++axis)
      extents.push_back(extent_of_stack(inputs, shape[axis], axis - 1, sample));
    stacks.push_back(fill(extents, cast(Input(0).output_like(inputs[0]), outputs[i].dtype())));
  }
  return stacks;
}

}  // namespace

Outputs expand_scan(const Node& node) {
  const ScanLayout layout{NodeContext(Handles::node(node))};
  Outputs arguments = node.inputs();
  const Output steps = arguments[0];
  Outputs carries(arguments.begin() + ScanLayout::first_carry, arguments.begin() + layout.first_slice);
  std::ranges::copy(empty_stacks(node, layout), std::back_inserter(carries));
  const Output starts = steps > 0;
  ScanBuilder loop(steps, false);
  const Output goes_on = loop.add_carry(starts);
  loop.set_next(goes_on, loop.index() + 1 < steps);
  for (Output& carry : carries) carry = loop.add_carry(carry);
  arguments[0] = node.attr<bool>("reverse") ? steps - 1 - loop.index() : loop.index();
  std::copy_n(carries.begin(), layout.carries, arguments.begin() + ScanLayout::first_carry);
  for (int i = layout.first_slice; i < layout.first_capture; ++i) arguments[i] = gather(arguments[i], arguments[0]);
  const Outputs results = InlinedBody(node.graph(), *node.attr<BodyPointer>("body"), arguments).results();
  const Output row = reshape(arguments[0], {1, 1});
  for (int i = 0; i < std::ssize(carries); ++i) {
    loop.set_next(carries[i],
                  i < layout.carries ? results[i] : scatter_update(carries[i], row, expand_dims(results[i], 0)));
  }
  loop.finish_while(
      {{"stacks", std::int64_t{std::ssize(carries) - layout.carries}}, {"reverse", node.attr<bool>("reverse")}});
  for (Output& carry : carries) carry = loop.last(carry);
  return carries;
}

}  // namespace symgrad::detail
