// A sequence is kept as its parts, so it needs no op of its own.
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/array/slice.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

// A longer sequence stays a stack, so that a small file cannot make many nodes.
constexpr std::int64_t most_listed = 1024;

using Parts = std::vector<Sequence::Part>;

Output set_sequence(OnnxNode& n, Sequence sequence) {
  n.set(0, OnnxValue{.sequence = std::move(sequence)});
  return {};
}

Sequence sequence_of(const Outputs& elements) {
  Sequence sequence;
  for (const Output& element : elements) sequence.parts.push_back({element});
  return sequence;
}

const Parts& whole_sequence(const OnnxNode& n) {
  if (n.sequence(0).carry != nullptr)
    fail("a loop whose steps are not known may only append to a sequence that it carries");
  return n.sequence(0).parts;
}

bool has_stacks(const Parts& parts) { return std::ranges::any_of(parts, &Sequence::Part::is_stack); }

// Unstacks the parts, so that each is one element.
Parts listed(const Parts& parts) {
  Parts elements;
  for (const Sequence::Part& part : parts) {
    const std::int64_t count = part.is_stack ? part.value.shape()[0] : 1;
    if (count == any || count > most_listed)
      fail("the length of the sequence must be known, and at most {}", most_listed);
    for (const Output& element : part.is_stack ? unstack(part.value) : Outputs{part.value})
      elements.push_back({element});
  }
  return elements;
}

std::ptrdiff_t known_position(const OnnxNode& n, int input, std::ptrdiff_t length, std::ptrdiff_t last) {
  const Integers given = n.known_integers(input);
  if (given.size() != 1 || given[0] < -length || given[0] > last)
    fail("the position is out of range for a sequence of {}", length);
  return given[0] < 0 ? given[0] + length : given[0];
}

Output joined(const Parts& parts, std::int64_t listed_axis, bool is_new_axis) {
  if (parts.empty()) fail("the sequence is empty");
  const int element_rank = rank_of(parts[0].value) - (parts[0].is_stack ? 1 : 0);
  const int axis = checked_axis(listed_axis, element_rank + (is_new_axis ? 1 : 0));
  Outputs pieces;
  for (const auto& [value, is_stack] : parts) {
    if (rank_of(value) != element_rank + (is_stack ? 1 : 0)) fail("the elements of the sequence differ in rank");
    if (!is_stack) pieces.push_back(is_new_axis ? expand_dims(value, axis) : value);
    if (is_stack) pieces.push_back(with_axis_moved(value, 0, axis));
    if (is_stack && !is_new_axis) pieces.back() = with_axes_joined(pieces.back(), axis);
  }
  return pieces.size() == 1 ? pieces[0] : concat(pieces, axis);
}

Output import_sequence_at(OnnxNode& n) {
  const Parts& parts = whole_sequence(n);
  if (!has_stacks(parts) && n.known().peek(n[1]))
    return parts[known_position(n, 1, std::ssize(parts), std::ssize(parts) - 1)].value;
  const Output all = joined(parts, 0, true);
  return gather(all, wrapped_indices(n, n.scalar(1), dim(all, 0)));
}

Output import_sequence_length(OnnxNode& n) {
  const Parts& parts = whole_sequence(n);
  Output length = n.graph().constant<std::int64_t>(std::ranges::count(parts, false, &Sequence::Part::is_stack));
  for (const Sequence::Part& part : parts) {
    if (part.is_stack) length += dim(part.value, 0);
  }
  n.known().note_never_negative(length);
  return length;
}

Output import_sequence_insert(OnnxNode& n) {
  Sequence sequence = n.has_input(2) ? Sequence{listed(whole_sequence(n))} : n.sequence(0);
  const std::ptrdiff_t length = std::ssize(sequence.parts);
  if (length >= most_listed) fail("a sequence may get at most {} elements one by one", most_listed);
  sequence.parts.insert(sequence.parts.begin() + (n.has_input(2) ? known_position(n, 2, length, length) : length),
                        {n[1]});
  return set_sequence(n, std::move(sequence));
}

Output import_sequence_erase(OnnxNode& n) {
  Parts parts = listed(whole_sequence(n));
  const std::ptrdiff_t length = std::ssize(parts);
  if (length == 0) fail("the sequence is empty");
  parts.erase(parts.begin() + (n.has_input(1) ? known_position(n, 1, length, length - 1) : length - 1));
  return set_sequence(n, {parts});
}

Sequence split_into_sequence(const OnnxNode& n) {
  const Output x = n[0];
  const int axis = checked_axis(n.integer("axis", 0), rank_of(x));
  if (n.has_input(1) && rank_of(n[1]) > 0) return sequence_of(split_sizes(x, n[1], axis));
  const bool keeps_axis = n.has_input(1) || n.flag("keepdims", true);
  const std::int64_t size = n.has_input(1) ? n.known_integers(1)[0] : 1;
  if (size <= 0) fail("the size of its parts must be positive, not {}", size);
  const std::int64_t extent = x.shape()[axis];
  if (extent == 0) return {};
  if (extent != any && extent / size <= most_listed) {
    if (!keeps_axis) return sequence_of(unstack(x, axis));
    if (extent % size == 0) return sequence_of(split(x, static_cast<int>(extent / size), axis));
    Integers sizes(extent / size, size);
    sizes.push_back(extent % size);
    return sequence_of(split_sizes(x, sizes, axis));
  }
  // The parts of a stack are equal, so a run whose extent leaves a smaller last one fails.
  std::vector<Input> extents = dims_of(x);
  extents[axis] = symgrad::floor_div(dim(x, axis), size);
  if (keeps_axis) extents.insert(extents.begin() + axis + 1, size);
  return {{{with_axis_moved(keeps_axis ? reshape(x, extents) : x, axis, 0), true}}};
}

constexpr Adapter sequence_table[] = {
    {"ConcatFromSequence", [](OnnxNode& n) { return joined(whole_sequence(n), n.integer("axis"), n.flag("new_axis")); },
     1, "axis new_axis"},
    {"SequenceAt", import_sequence_at, 2},
    {"SequenceConstruct", [](OnnxNode& n) { return set_sequence(n, sequence_of(n.inputs())); }, Adapter::any_count},
    {"SequenceEmpty", [](OnnxNode& n) { return set_sequence(n, {}); }, 0, "dtype", 7, "dtype"},
    {"SequenceErase", import_sequence_erase, 2},
    {"SequenceInsert", import_sequence_insert, 3},
    {"SequenceLength", import_sequence_length},
    {"SplitToSequence", [](OnnxNode& n) { return set_sequence(n, split_into_sequence(n)); }, 2, "axis keepdims"},
};

}  // namespace

Adapters sequence_adapters() { return sequence_table; }

}  // namespace symgrad::detail::onnx_import
