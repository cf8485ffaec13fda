// What the ops that name slices by their coordinates share.
#pragma once

#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "indices.hpp"

namespace symgrad::detail {

/// The shape of the slices that input `indices` names in a value of shape `whole`.
inline Extents slices_shape(const InferContext& c, int indices, const Extents& whole) {
  c.require_rank_at_least(indices, 1);
  Extents shape = c.shape(indices);
  const Extent depth = shape.back();
  if (!depth.is_known()) c.fail("the last extent of indices must be known when the node is built");
  if (depth.value() > whole.size()) c.fail("{} coordinates are too many for rank {}", depth.value(), whole.size());
  shape.pop_back();
  shape.append(whole, static_cast<int>(depth.value()));
  return shape;
}

inline void check_updates(const InferContext& c, int indices, int updates, const Extents& whole) {
  c.same(c.shape(updates), slices_shape(c, indices, whole), "the shapes of the updates and of their places");
}

/// Turns the coordinates in one input into row-major numbers of slices.
class SliceFinder {
 public:
  SliceFinder(const PrepareContext& c, int input, const Dims& whole)
      : limits_(whole.begin(), whole.begin() + c.shape(input)[-1]),
        count_(product(c.shape(input), 0, c.shape(input).rank() - 1)),
        input_(input),
        dtype_(c.dtype(input)) {}

  std::int64_t count() const { return count_; }
  int depth() const { return limits_.size(); }
  /// How many slices the value has.
  std::int64_t slices() const { return Shape::of(limits_).elements(); }

  std::int64_t find(const Task& task, std::int64_t entry) const {
    std::int64_t number = 0;
    for (int axis = 0; axis < depth(); ++axis) {
      const std::int64_t index = index_at(task.input(input_), dtype_, entry * depth() + axis);
      if (index < 0 || index >= limits_[axis]) {
        task.fail("indices[{}, {}] = {} is not in [0, {})", entry, axis, index, limits_[axis]);
      }
      number = number * limits_[axis] + index;
    }
    return number;
  }

  /// Calls `visit(entry, number)` for the entries from `first` up to `last`.
  template <class Visit>
  void for_each(const Task& task, std::int64_t first, std::int64_t last, const Visit& visit) const {
    // Fast path: a single int64 coordinate that is in range is the slice's number.
    const auto* indices = task.input<std::int64_t>(input_);
    const bool is_plain = depth() == 1 && dtype_ == DType::int64;
    const std::int64_t limit = is_plain ? limits_[0] : 0;
    for (std::int64_t i = first; i < last; ++i)
      visit(i, is_plain && indices[i] >= 0 && indices[i] < limit ? indices[i] : find(task, i));
  }

  /// Emits the checks of an entry's coordinates, and returns them padded with zeros to that rank.
  KernelValues::Starts lower(const LowerContext& c, std::int64_t entry, int rank) const {
    KernelValues::Starts starts = c.to.origin(rank);
    for (int axis = 0; axis < depth(); ++axis) {
      starts[axis] = c.index(input_, entry * depth() + axis);
      c.require(starts[axis], limits_[axis], "indices[{1}, {2}] = {0} is not in [0, {3})",
                {entry, axis, limits_[axis]});
    }
    return starts;
  }

 private:
  Dims limits_;
  std::int64_t count_;
  int input_;
  DType dtype_;
};

}  // namespace symgrad::detail
