#include "selection.hpp"

#include <bit>

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

Selection select(const NodeContext& c, const Extents& shape, const Bounds& bounds) {
  const int count = bounds.begin.size();
  const auto mask = [&](const char* name) { return c.attr<std::uint64_t>(name) & ((std::uint64_t{1} << count) - 1); };
  const auto fail = [&](const std::string& cause) { throw_for_node(c.node_data(), cause); };
  const std::uint64_t ellipses = mask("ellipsis_mask");
  const std::uint64_t new_axes = mask("new_axis_mask") & ~ellipses;
  const int spare = shape.size() - (count - std::popcount(ellipses | new_axes));
  if (std::popcount(ellipses) > 1) fail("there may be only one ellipsis");
  if (spare < 0)
    fail(fmt::format("there are {} subscripts for a value of rank {}", shape.size() - spare, shape.size()));

  Selection result;
  const auto add_whole_axes = [&](int axes) {
    for (int i = 0; i < axes; ++i) {
      result.add(0, 1, shape[result.starts.size()], true);
      result.subscripts.push_back(-1);
    }
  };
  for (int i = 0; i < count; ++i) {
    const auto has = [i](std::uint64_t bits) { return (bits >> i & 1) != 0; };
    if (has(ellipses)) add_whole_axes(spare);
    if (has(new_axes)) result.sources.push_back(-1);
    if (has(ellipses | new_axes)) continue;
    const int axis = result.starts.size();
    result.subscripts.push_back(i);
    const Extent begin = bounds.begin[i];
    if (bounds.strides[i] == 0) fail(fmt::format("the step on axis {} is 0", axis));
    if (!has(mask("shrink_axis_mask"))) {
      result.add_range(shape[axis], has(mask("begin_mask")) ? std::nullopt : std::optional(begin),
                       has(mask("end_mask")) ? std::nullopt : std::optional(bounds.end[i]), bounds.strides[i]);
      continue;
    }
    const Extent index = known_less(begin, 0) ? begin + shape[axis] : begin;
    if (known_less(index, 0) || known_less(shape[axis] - 1, index)) {
      fail(fmt::format("index {} is out of range for axis {}, of extent {}", to_string(begin), axis,
                       to_string(shape[axis])));
    }
    result.add(index, 1, 1, false);
  }
  add_whole_axes(shape.size() - result.starts.size());
  return result;
}

Selection planned_selection(const NodeData& node, const Extents& shape) {
  const auto ints = [&](int input) {
    const ValueType& type = node.inputs[input].type();
    return Ints({&type, nullptr}, static_cast<int>(type.shape[0].value()), Extent::symbol());
  };
  return select(NodeContext(node), shape, {ints(1), ints(2), ints(3)});
}

Attrs slice_masks() {
  Attrs masks;
  for (const char* name : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
    masks.push_back({name, std::int64_t{0}});
  }
  return masks;
}

}  // namespace symgrad::detail
