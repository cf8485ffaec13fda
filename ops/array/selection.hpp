#pragma once

#include "copies.hpp"

namespace symgrad::detail {

/// What the subscripts of a StridedSlice pick along each axis of the input.
struct Selection {
  Extents starts, steps, extents;
  Dims sources;     // For each axis of the result, its axis of the input, or -1 for a new one.
  Dims subscripts;  // For each axis of the input, the number of its subscript, or -1.

  Extents shape() const {
    Extents result;
    for (const std::int64_t axis : sources) result.push_back(axis < 0 ? 1 : extents[static_cast<int>(axis)]);
    return result;
  }
  bool keeps_rows(const Extents& input) const {
    return !sources.empty() && sources[0] == 0 && starts[0] == 0 && steps[0] == 1 && extents[0] == input[0];
  }
  Window window() const { return {to_shape(starts).dims(), to_shape(steps).dims(), to_shape(extents).dims()}; }

  void add(Extent start, Extent step, Extent extent, bool is_kept) {
    if (is_kept) sources.push_back(starts.size());
    starts.push_back(extent == 0 ? 0 : start);
    steps.push_back(known_less(extent, 2) ? 1 : step);
    extents.push_back(extent);
  }

  // A bound that is absent reaches the end of the axis.
  void add_range(Extent extent, std::optional<Extent> begin, std::optional<Extent> end, Extent step) {
    if (!step.is_known() || !begin.value_or(0).is_known() || !end.value_or(0).is_known()) {
      return add(Extent::symbol(), step, Extent::symbol(), true);
    }
    const bool rises = step.value() > 0;
    const Extent low = rises ? 0 : -1;
    const Extent high = extent + low;
    const auto clamp = [&](Extent bound) {
      return bound == 0 && rises ? bound : bound.value() < 0 ? max(extent + bound, low) : min(bound, high);
    };
    const Extent first = begin ? clamp(*begin) : rises ? low : high;
    const Extent stop = end ? clamp(*end) : rises ? high : low;
    const Extent distance = rises ? stop - first : first - stop;
    const Extent span = distance == extent ? extent : max(distance, 0);
    const std::int64_t length = std::abs(step.value());
    add(first, step, length == 1 ? span : 0 - floor_div(0 - span, length), true);
  }
};

/// Inputs 1 to 3 of StridedSlice, StridedSliceGrad and AddToSlice.
struct Bounds {
  Ints begin, end, strides;
};

template <class Context>
Bounds bounds_of(Context& c) {
  return {c.ints(1), c.ints(2), c.ints(3)};
}

/// Applies the node's masks and `bounds` to a value of that shape. It throws if they do not fit.
Selection select(const NodeContext& c, const Extents& shape, const Bounds& bounds);

/// `select` before a run, from what the node's input types know of the bounds.
Selection planned_selection(const NodeData& node, const Extents& shape);

/// The masks of StridedSlice, with their defaults.
Attrs slice_masks();

}  // namespace symgrad::detail
