#include "sink_transposes.hpp"

#include <algorithm>
#include <numeric>

#include "../../autodiff/graph/core_ops.hpp"
#include "dims.hpp"
#include "gather.hpp"
#include "moved_axes.hpp"
#include "shape.hpp"
#include "slice.hpp"
#include "views.hpp"

namespace symgrad::detail {
namespace {

using Order = std::vector<int>;

/// `transpose(x, order)`, merged with the transpose that made `x`, if there is one.
struct Transposition {
  Transposition(const Output& x, Order given) : source(x), order(std::move(given)) {
    const std::optional<Order> inner = permutation_of(Handles::value(x));
    if (!inner) return;
    for (int& axis : order) axis = (*inner)[axis];
    source = x.node().inputs()[0];
  }

  bool moves_elements() const {
    Order long_axes = order;
    std::erase_if(long_axes, [&](int axis) { return type_of(source).shape[axis] == 1; });
    return !std::ranges::is_sorted(long_axes);
  }

  Output build() const {
    if (std::ranges::is_sorted(order)) return source;
    if (moves_elements()) return transpose(source, order);
    std::vector<Input> extents;
    for (const int axis : order) extents.push_back(dims_of(source, axis, axis + 1)[0]);
    return reshape(source, extents);
  }

  Output source;
  Order order;
};

// `x` as a transposition of the value that holds its elements.
Transposition in_memory_order(const Output& x) {
  Order order(x.shape().rank());
  std::iota(order.begin(), order.end(), 0);
  return {x, order};
}

bool repeats_elements(const Output& x) {
  const Value value = Handles::value(x);
  return is_broadcast(value) && only_rearranges(value);
}

// Transposes `x` into `order`. An operand of lower rank first gets the axes that broadcasting would give it.
Output with_axes_in(Output x, const Order& order) {
  if (x.shape().rank() == 0) return x;
  if (repeats_elements(x) && x.shape().rank() == std::ssize(order)) {
    return broadcast_to(with_axes_in(x.node().inputs()[0], order), gather(x.node().inputs()[1], order));
  }
  if (x.shape().rank() < std::ssize(order)) {
    std::vector<Input> extents = dims_of(x);
    extents.insert(extents.begin(), order.size() - extents.size(), 1);
    x = reshape(x, extents);
  }
  return Transposition(x, order).build();
}

// True for the permutation from channels-last to [batch, channels, two or more spatial axes].
bool puts_channels_first(const Order& places) {
  return places.size() >= 4 && places[0] == 0 && places[1] == std::ssize(places) - 1 &&
         std::is_sorted(places.begin() + 2, places.end());
}

/// Operands with their axes permuted into the memory order of most of them.
struct SourceOrder {
  Order places;  // For each axis of the given operands, its position in that order.
  Outputs operands;

  Order places_of(Order axes) const {
    for (int& axis : axes) axis = places[axis];
    return axes;
  }

  /// Permutes a vector with an entry for each axis, or a matrix with a pair for each, into that order.
  Output reordered(const Output& entries) const {
    if (entries.shape().rank() == 1) return gather(entries, inverse_of(places));
    // Gathers from the flattened matrix, since shape rules track known elements only through a gather from a vector.
    Order elements;
    for (const int axis : inverse_of(places)) elements.insert(elements.end(), {2 * axis, 2 * axis + 1});
    return reshape(gather(reshape(entries, {-1}), elements), {-1, 2});
  }

  /// Transposes a result back to the given order. The result lacks the `dropped` axes of the given operands.
  Output restored(const Output& result, const Order& dropped = {}) const {
    Order kept;
    for (int axis = 0; axis < std::ssize(places); ++axis) {
      const auto is_before = [&](int other) { return places[other] < places[axis]; };
      if (std::ranges::count(dropped, axis) == 0)
        kept.push_back(places[axis] - static_cast<int>(std::ranges::count_if(dropped, is_before)));
    }
    return transposed_once(result, kept);
  }
};

// Empty unless enough of the operands are transposed alike. They broadcast to `whole`, if that is given. The new order
// must make at least as many operands contiguous as it leaves strided, so that no rule undoes another.
std::optional<SourceOrder> source_order(const Outputs& operands, const Extents* whole = nullptr) {
  Outputs large = operands;
  std::erase_if(large,
                [&](const Output& x) { return whole != nullptr && !(product(type_of(x).shape) == product(*whole)); });
  // A broadcast value is cheap to read in any order, so it counts only if it is the sole operand.
  if (large.size() > 1)
    std::erase_if(large, [](const Output& x) { return repeats_elements(in_memory_order(x).source); });
  const int rank = whole != nullptr ? whole->size() : operands[0].shape().rank();
  std::optional<Order> places;
  for (const Output& x : large) {
    const bool is_candidate = x.shape().rank() == rank && permutation_of(Handles::value(x));
    if (is_candidate && (!places || in_memory_order(x).moves_elements())) places = in_memory_order(x).order;
  }
  if (!places) return {};
  const Order order = inverse_of(*places);
  int made_contiguous = 0;
  int left_strided = 0;
  bool has_third_order = false;
  for (const Output& x : large) {
    const bool before = in_memory_order(x).moves_elements();
    const bool after = x.shape().rank() < rank || Transposition(x, order).moves_elements();
    made_contiguous += before && !after ? 1 : 0;
    left_strided += after ? 1 : 0;
    has_third_order = has_third_order || (before && after);
  }
  // At a tie, prefer channels-last, which the next layers of a channels-first model will want too.
  const bool wins_tie = left_strided == 0 || (puts_channels_first(*places) && !has_third_order);
  if (left_strided > made_contiguous || (left_strided == made_contiguous && !wins_tie)) return {};
  SourceOrder found = {*places, {}};
  for (const Output& x : operands) found.operands.push_back(with_axes_in(x, order));
  return found;
}

// The masks of a slice with their bits in the source's order. Empty if the subscripts are not one range for each axis.
std::optional<Attrs> reordered_masks(const Node& slice, const SourceOrder& order) {
  if (slice.inputs()[1].shape()[0] != std::ssize(order.places)) return {};
  Attrs masks = Handles::node(slice).attrs;
  for (Attr& mask : masks) {
    const std::int64_t bits = std::get<std::int64_t>(mask.value);
    if (bits != 0 && mask.name != "begin_mask" && mask.name != "end_mask") return {};
    std::int64_t moved = 0;
    for (int axis = 0; axis < std::ssize(order.places); ++axis) moved |= (bits >> axis & 1) << order.places[axis];
    mask.value = moved;
  }
  return masks;
}

std::optional<Outputs> sink_through_subscripts(const Node& node, int operand) {
  Outputs inputs = node.inputs();
  const std::optional<SourceOrder> order = source_order({inputs[operand]});
  const std::optional<Attrs> masks = order ? reordered_masks(node, *order) : std::nullopt;
  if (!order || !masks) return {};
  for (int i = 0; i < std::ssize(inputs); ++i)
    inputs[i] = i == operand ? order->operands[0] : order->reordered(inputs[i]);
  return Outputs{order->restored(apply_op(node.op(), inputs, *masks)[0])};
}

/// Axes of a reshape's input and of its output that hold the same elements.
struct AxisGroup {
  Order from, to;
};

// Splits a reshape into the finest groups of axes. An axis of extent 1 joins the group before it, if there is one.
std::optional<std::vector<AxisGroup>> groups_of_reshape(const Extents& from, const Extents& to) {
  std::vector<AxisGroup> groups = {{}};
  int in = 0;
  int out = 0;
  while (true) {
    for (; in < from.size() && from[in] == 1; ++in) groups.back().from.push_back(in);
    for (; out < to.size() && to[out] == 1; ++out) groups.back().to.push_back(out);
    if (in == from.size() || out == to.size()) break;
    std::optional<std::pair<int, int>> ends;
    for (int i = from.size(); i > in; --i) {
      for (int o = to.size(); o > out; --o) {
        const Extent taken = product(Extents(from.begin() + in, from.begin() + i));
        if (taken == product(Extents(to.begin() + out, to.begin() + o))) ends = {i, o};
      }
    }
    if (!ends) return {};
    AxisGroup& group = groups.emplace_back();
    while (in < ends->first) group.from.push_back(in++);
    while (out < ends->second) group.to.push_back(out++);
  }
  return in == from.size() && out == to.size() ? std::optional(groups) : std::nullopt;
}

}  // namespace

std::optional<Outputs> sink_transposes_along(const Node& node, int values, int axis_input) {
  Outputs inputs = node.inputs();
  const std::optional<SourceOrder> order = source_order({inputs.begin(), inputs.begin() + values});
  if (!order) return {};
  const int axis = fixed_axes(inputs[axis_input], inputs[0].shape().rank())[0];
  std::ranges::copy(order->operands, inputs.begin());
  inputs[axis_input] = Input(order->places[axis]).output_like(inputs[axis_input]);
  Outputs outputs = apply_op(node.op(), inputs, Handles::node(node).attrs);
  for (Output& output : outputs) output = order->restored(output);
  return outputs;
}

std::optional<Outputs> sink_transposes_by_axes(const Node& node, int last) {
  Outputs inputs = node.inputs();
  const std::optional<SourceOrder> order = source_order({inputs[0]});
  if (!order || inputs[0].shape().rank() != node.outputs()[0].shape().rank()) return {};
  inputs[0] = order->operands[0];
  for (int i = 1; i <= last; ++i) inputs[i] = order->reordered(inputs[i]);
  return Outputs{order->restored(apply_op(node.op(), inputs, Handles::node(node).attrs)[0])};
}

std::optional<Outputs> sink_transposes_of_map(const Node& node) {
  // If the run could still find that the shapes do not fit, its error must show them as the user has them.
  const NodeData& map = Handles::node(node);
  const Extents& whole = map.outputs[0].shape;
  const auto fits = [](Extent own, Extent all) { return own == 1 || own == all; };
  for (const Value input : map.inputs) {
    const Extents& shape = input.type().shape;
    if (!std::equal(shape.begin(), shape.end(), whole.end() - shape.size(), fits)) return {};
  }
  const std::optional<SourceOrder> order = source_order(node.inputs(), &whole);
  if (!order) return {};
  return Outputs{order->restored(apply_op(node.op(), order->operands, map.attrs)[0])};
}

std::optional<Outputs> sink_transposes_of_reduction(const Node& node) {
  const Outputs inputs = node.inputs();
  const std::optional<SourceOrder> order = source_order({inputs[0]});
  if (!order) return {};
  Order axes = fixed_axes(inputs[1], inputs[0].shape().rank());
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  const Output result = apply_op(node.op(), {order->operands[0], order->places_of(axes)}, Handles::node(node).attrs)[0];
  return Outputs{order->restored(result, node.attr<bool>("keep_dims") ? Order() : axes)};
}

std::optional<Outputs> sink_transposes_of_reverse(const SimplifyContext& c) {
  const Outputs inputs = c.node.inputs();
  const std::optional<SourceOrder> order = constant_of(inputs[1]) != nullptr ? source_order({inputs[0]}) : std::nullopt;
  if (!order) return {};
  const Order axes = order->places_of(fixed_axes(inputs[1], inputs[0].shape().rank()));
  return Outputs{order->restored(reverse(order->operands[0], axes))};
}

// Reshapes each group of axes in memory order. A group whose axes are not adjacent in memory needs a copy either way,
// which is made here only if it keeps the channels last, as in a channel shuffle.
std::optional<Outputs> sink_transposes_of_reshape(const Node& node) {
  const Output x = node.inputs()[0];
  const Output result = node.outputs()[0];
  const std::optional<Order> places = permutation_of(Handles::value(x));
  const Extents& from = type_of(x).shape;
  const Extents& to = type_of(result).shape;
  if (!places || std::ranges::count(from, 0) > 0) return {};
  std::optional<std::vector<AxisGroup>> groups = groups_of_reshape(from, to);
  if (!groups) return {};
  const auto last_place = [&](const AxisGroup& group) {
    int place = -1;
    for (const int axis : group.from) place = from[axis] == 1 ? place : std::max(place, (*places)[axis]);
    return place;
  };
  std::ranges::sort(*groups, {}, last_place);
  Order in;
  Order out;
  for (const AxisGroup& group : *groups) {
    in.insert(in.end(), group.from.begin(), group.from.end());
    out.insert(out.end(), group.to.begin(), group.to.end());
  }
  const Transposition inner(x, in);
  if (inner.moves_elements() && !puts_channels_first(inverse_of(out))) return {};
  const auto is_given = [&](Extent extent) { return extent.is_known() || std::ranges::count(from, extent) > 0; };
  const Output given_shape = node.inputs().back();
  const bool lists_extents = std::ranges::equal(type_of(given_shape).values, to) && node.inputs().size() > 1;
  const auto unknown = std::ranges::count_if(to, std::not_fn(is_given));
  if (unknown > 1 && !lists_extents) return {};
  std::vector<Input> extents;
  for (const int axis : out) {
    const auto same = static_cast<int>(std::ranges::find(from, to[axis]) - from.begin());
    if (to[axis].is_known()) {
      extents.emplace_back(to[axis].value());
    } else if (same < from.size()) {
      extents.emplace_back(dim(inner.source, (*places)[same]));
    } else {
      extents.push_back(lists_extents ? Input(gather(given_shape, axis)) : Input(-1));
    }
  }
  return Outputs{
      transposed_once(reshape(inner.moves_elements() ? inner.build() : inner.source, extents), inverse_of(out))};
}

std::optional<Outputs> sink_transposes_of_slice(const SimplifyContext& c) { return sink_through_subscripts(c.node, 0); }

std::optional<Outputs> sink_transposes_of_slice_grad(const SimplifyContext& c) {
  return sink_through_subscripts(c.node, 4);
}

}  // namespace symgrad::detail
