#include "search.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/tensor/hash.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "slice.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

void infer_unique(InferContext& c) {
  c.require_rank(0, 1);
  c.set(0, {Extent::symbol()});
  c.set(1, c.shape(0));
}

// `slots` is a hash table, at most half full, of indices into output 0.
template <class T>
void find_distinct(const Task& task, int64_t count, std::span<int64_t> slots) {
  std::ranges::fill(slots, -1);
  T* distinct = task.output<T>(0);
  int64_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    const T value = task.input<T>(0)[i];
    std::uint64_t bits = 0;
    if (value != T{}) std::memcpy(&bits, &value, sizeof(T));  // The two zeros of a float are equal.
    if (std::isnan(value)) bits = i;                          // NaNs all differ, so they must not share a slot.
    std::size_t slot = mix(bits) & (slots.size() - 1);
    while (slots[slot] >= 0 && distinct[slots[slot]] != value) slot = (slot + 1) & (slots.size() - 1);
    if (slots[slot] < 0) {
      slots[slot] = found;
      distinct[found++] = value;
    }
    task.output<int64_t>(1)[i] = slots[slot];
  }
  *task.output<int64_t>(2) = found;
}

// Unique with its values padded to the input's length, and their count. Its shapes do not depend on the data, so the
// search runs once as a kernel, and not in the shape rule too.
const OpDef& padded_unique_op() {
  const auto infer = [](InferContext& c) {
    c.set(0, c.shape(0));
    c.set(1, c.shape(0));
    c.set(2, {1});
  };
  const auto prepare = [](PrepareContext& c) {
    const int64_t count = c.shape(0)[0];
    const std::size_t slots = std::bit_ceil(2 * static_cast<std::size_t>(count));
    const int64_t table = c.workspace(static_cast<int64_t>(slots * sizeof(int64_t)));
    const auto find = with_arithmetic(c.dtype(0), []<class T>(T) { return &find_distinct<T>; });
    c.serial(10 * static_cast<double>(count),
             [=](const Task& task) { find(task, count, {task.workspace<int64_t>(table), slots}); });
  };
  static const OpDef op = {.name = "PaddedUnique",
                           .signature = "x: T -> y: T, idx: int64, count: int64",
                           .infer = infer,
                           .prepare = prepare};
  return op;
}

const OpDef& unique_op() {
  const auto expand = [](const Node& node) {
    const Outputs padded = apply_op(padded_unique_op(), node.inputs());
    return Outputs{block(padded[0], {0}, padded[2]), cast(padded[1], node.attr<DType>("out_idx"))};
  };
  static const OpDef op = {.name = "Unique",
                           .signature = "x: T -> y: T, idx: out_idx; out_idx: index",
                           .attrs = {{"out_idx", DType::int32}},
                           .infer = infer_unique,
                           .expand = expand};
  return op;
}

void infer_true_places(InferContext& c) {
  const Extent count = product(c.shape(0));
  const auto* flags = count == 0 ? nullptr : reinterpret_cast<const bool*>(c.data(0));
  const Extent found = count == 0         ? 0
                       : flags == nullptr ? Extent::symbol()
                                          : std::count(flags, flags + count.value(), true);
  c.set(0, {found, c.rank(0)});
}

void prepare_true_places(PrepareContext& c) {
  c.serial(2 * static_cast<double>(c.shape(0).elements()), [shape = c.shape(0)](const Task& task) {
    Dims place = Dims::filled(shape.rank(), 0);
    auto* next = task.output<int64_t>(0);
    for (int64_t i = 0, count = shape.elements(); i < count; ++i) {
      if (task.input<bool>(0)[i]) next = std::copy(place.begin(), place.end(), next);
      for (int axis = shape.rank() - 1; axis >= 0 && ++place[axis] == shape.dims()[axis]; --axis) place[axis] = 0;
    }
  });
}

// The kernel of Where, on bools.
const OpDef& true_places_op() {
  static const OpDef op = {.name = "TruePlaces",
                           .signature = "input: bool -> index: int64",
                           .infer = infer_true_places,
                           .prepare = prepare_true_places};
  return op;
}

const OpDef& where_op() {
  static const OpDef op = {
      .name = "Where",
      .signature = "input: T -> index: int64",
      .infer = [](InferContext& c) { c.set(0, {Extent::symbol(), c.rank(0)}); },
      .expand = [](const Node& node) { return apply_op(true_places_op(), {cast<bool>(node.inputs()[0])}); }};
  return op;
}

}  // namespace

void add_search_ops(OpTable& ops) {
  ops.add(unique_op());
  ops.add(where_op());
}

}  // namespace detail

Unique unique(Input x) {
  const Outputs outputs = apply_op(detail::unique_op(), {x}, {{"out_idx", DType::int64}});
  return {outputs[0], outputs[1]};
}

Output argwhere(Input x) { return apply_op(detail::where_op(), {x})[0]; }

}  // namespace symgrad
