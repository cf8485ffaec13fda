// Ops that join values, or take parts of one.
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/array/pad.hpp"
#include "../../../../ops/array/search.hpp"
#include "../../../../ops/array/slice.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

Output import_concat(OnnxNode& n) {
  const int axis = checked_axis(n.integer("axis"), rank_of(n[0]));
  return n.input_count() == 1 ? n[0] : concat(n.inputs(), axis);
}

Outputs split_parts(const OnnxNode& n) {
  const int axis = checked_axis(n.integer("axis", 0), rank_of(n[0]));
  const int count = n.output_count();
  if (count == 0 || n.integer("num_outputs", count) != count) fail("num_outputs must be the number of its outputs");
  if (n.has("split")) return split_sizes(n[0], n.integers("split"), axis);
  if (n.has_input(1)) return split_sizes(n[0], n[1], axis);
  const std::int64_t extent = n[0].shape()[axis];
  if (!n.has("num_outputs") || (extent != any && extent % count == 0)) return split(n[0], count, axis);
  // The last part is the smaller one.
  std::vector<Input> sizes(count, symgrad::floor_div(dim(n[0], axis) + (count - 1), count));
  sizes.back() = -1;
  return split_sizes(n[0], sizes, axis);
}

Output import_split(OnnxNode& n) {
  const Outputs parts = split_parts(n);
  if (std::ssize(parts) != n.output_count()) fail("it has {} parts for {} outputs", parts.size(), n.output_count());
  for (int i = 0; i < n.output_count(); ++i) n.set(i, parts[i]);
  return {};
}

// Exporters write an open end as a huge number. Leaving it open lets the shape rule see a whole axis.
Slice slice_between(const Input& start, const Input& stop, std::int64_t step) {
  constexpr std::int64_t beyond = std::int64_t{1} << 61;
  const auto number = [](const Input& bound) {
    return bound.value() != nullptr ? 1 : bound.constant(DType::int64).item<std::int64_t>();
  };
  const auto limited = [&](const Input& bound) {
    return bound.value() != nullptr ? bound : Input(std::clamp(number(bound), -beyond, beyond));
  };
  Slice slice = {limited(start), limited(stop), std::clamp(step, -beyond, beyond)};
  if (step > 0 ? number(start) == 0 || number(start) <= -beyond : number(start) == -1 || number(start) >= beyond)
    slice.start.reset();
  if (step > 0 ? number(stop) >= beyond : number(stop) <= -beyond) slice.stop.reset();
  return slice;
}

Output import_slice(OnnxNode& n) {
  const auto bounds = [&](std::string_view name, int input) {
    const Integers listed = n.integers(name);
    return n.has(name) ? std::vector<Input>(listed.begin(), listed.end()) : n.elements(input);
  };
  const std::vector<Input> starts = bounds("starts", 1);
  const std::vector<Input> ends = bounds("ends", 2);
  const std::size_t count = starts.size();
  const std::optional<Integers> listed = n.attribute_or_input("axes", 3);
  const std::vector<int> axes =
      listed ? checked_axes(*listed, rank_of(n[0])) : axes_between(0, static_cast<int>(count));
  const Integers steps = n.has_input(4) ? n.known_integers(4) : Integers(count, 1);
  if (ends.size() != count || axes.size() != count || steps.size() != count)
    fail("its starts, ends, axes and steps differ in number");
  std::vector<Subscript> subscripts(rank_of(n[0]), Slice{});
  bool is_whole = true;
  for (std::size_t i = 0; i < count; ++i) {
    const int axis = checked_axis(axes[i], rank_of(n[0]));
    Slice part = slice_between(starts[i], ends[i], steps[i]);
    // Unlike NumPy, ONNX clamps a start before the axis to element 0 for negative steps too.
    if (part.start && part.step < 0 &&
        (part.start->value() != nullptr || part.start->constant(DType::int64).item<std::int64_t>() < 0))
      part.start = n.known().folded(maximum(*part.start, -dim(n[0], axis)));
    is_whole = is_whole && !part.start && !part.stop && part.step == 1;
    subscripts[axis] = part;
  }
  return is_whole ? n[0] : slice(n[0], subscripts);
}

Output import_gather(OnnxNode& n) {
  const int axis = checked_axis(n.integer("axis", 0), rank_of(n[0]));
  const std::vector<Extent>& index = type_of(n[1]).values;
  if (rank_of(n[1]) > 0 || index.empty() || !index[0].is_known())
    return gather(n[0], wrapped_indices(n, n[1], dims_of(n[0], axis, axis + 1)[0]), axis);
  std::vector<Subscript> subscripts(axis, Slice{});
  subscripts.emplace_back(n.known_integers(1)[0]);
  return slice(n[0], subscripts);
}

Output import_trilu(OnnxNode& n) {
  if (rank_of(n[0]) < 2) fail("it needs matrices, not {}", to_string(n[0]));
  const Output offsets = range(0, dim(n[0], -1)) - expand_dims(range(0, dim(n[0], -2)), 1);
  const Input diagonal = n.has_input(1) ? Input(n.scalar(1)) : Input(0);
  const Output kept = n.flag("upper", true) ? offsets >= diagonal : offsets <= diagonal;
  return n[0].dtype() == DType::boolean ? logical_and(kept, n[0]) : where(kept, n[0], 0);
}

Output import_compress(OnnxNode& n) {
  const Output places = argwhere(n[1])[{Slice{}, 0}];
  if (!n.has("axis")) return gather(reshape(n[0], {element_count(n[0])}), places);
  return gather(n[0], places, checked_axis(n.integer("axis"), rank_of(n[0])));
}

Output import_reverse_sequence(OnnxNode& n) {
  const int batch_axis = checked_axis(n.integer("batch_axis", 1), std::min(rank_of(n[0]), 2));
  if (n.integer("time_axis", 0) != 1 - batch_axis || rank_of(n[0]) < 2) fail("its axes must be 0 and 1");
  const Output x = with_axis_moved(n[0], batch_axis, 0);
  const Output steps = range(0, dim(x, 1));
  const Output lengths = expand_dims(n[1], 1);
  return with_axis_moved(gather(x, where(steps < lengths, lengths - 1 - steps, steps), 1, 1), 0, batch_axis);
}

constexpr Adapter array_table[] = {
    {"Compress", import_compress, 2, "axis"},
    {"Concat", import_concat, Adapter::any_count, "axis"},
    {"Gather", import_gather, 2, "axis"},
    {"NonZero", [](OnnxNode& n) { return transpose(argwhere(n[0])); }},
    {"ReverseSequence", import_reverse_sequence, 2, "batch_axis time_axis"},
    {"Slice", import_slice, 5, "starts ends axes"},
    {"Split", import_split, 2, "axis split num_outputs"},
    {"Tile", [](OnnxNode& n) { return tile(n[0], n.elements(1)); }, 2},
    {"Trilu", import_trilu, 2, "upper"},
};

}  // namespace

Adapters array_adapters() { return array_table; }

}  // namespace symgrad::detail::onnx_import
