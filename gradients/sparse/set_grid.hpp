#pragma once

#include <array>
#include <memory>

#include "../../autodiff/graph/extent.hpp"
#include "index_sets.hpp"

namespace symgrad::detail::sparsity {

/// A `Set` for each element of a value. An axis of unknown extent has the extent 1 here, and its one position stands
/// for all.
///
/// It is a persistent tree: copies share branches, and a branch that holds only the fill value is left out. So a copy
/// with a few changes costs only those, and so does a union with a grid that is mostly zero.
class SetGrid {
 public:
  explicit SetGrid(const Dims& dims = {}, Set everywhere = independent);
  SetGrid(const Dims& dims, std::span<const Set> sets);

  const Dims& dims() const { return dims_; }
  std::int64_t size() const { return size_; }
  /// True if all elements are known to have the set of element 0.
  bool is_uniform() const { return root_ == nullptr; }

  /// Elements are numbered in row-major order.
  Set operator[](std::int64_t element) const;
  void assign(std::int64_t element, Set set);
  std::vector<Set> all() const;

  /// The same elements in the shape `dims`.
  SetGrid reshaped(const Dims& dims) const;
  /// The elements at those strides from `offset`.
  SetGrid strided(const Dims& dims, const Dims& strides, std::int64_t offset) const;
  /// Broadcasts to `dims`. An axis that `dims` lacks, or has another extent for, is first reduced by a union of its
  /// sets.
  SetGrid spread(const Dims& dims, IndexSets& sets) const;
  /// The union with a grid of the same extents, element by element.
  SetGrid joined(const SetGrid& other, IndexSets& sets) const;
  /// True only if all sets are equal. It may miss that, between grids that were made in different ways.
  bool is_same(const SetGrid& other) const;

 private:
  static constexpr int level_bits = 5;
  static constexpr int fan = 1 << level_bits;

  struct Chunk;
  using ChunkPointer = std::shared_ptr<Chunk>;
  struct Chunk {
    std::vector<ChunkPointer> children;  // None in a leaf.
    std::array<Set, fan> sets;
  };

  Set* writable_leaf(std::int64_t element);
  ChunkPointer joined(const ChunkPointer& own, const ChunkPointer& other, Set other_fill, IndexSets& sets) const;
  static bool is_same(const ChunkPointer& a, const ChunkPointer& b);

  Dims dims_;
  std::int64_t size_;
  int root_shift_ = 0;
  Set fill_;  // What a branch that is left out holds.
  ChunkPointer root_;
};

/// The extents of the grid for a value of that shape.
Dims grid_dims(const Extents& shape);

/// The product of the extents from `first` up to `last`, or to the end.
std::int64_t count_of(const Dims& dims, int first = 0, int last = max_internal_rank);

/// The strides that broadcast `dims` to `rank` axes: row-major, but 0 along new leading axes and axes of extent 1.
Dims repeating_strides(const Dims& dims, int rank);

/// Calls `visit(offset)` for each position of a box, in row-major order.
template <class Visit>
void for_each_offset(const Dims& dims, const Dims& strides, std::int64_t offset, const Visit& visit) {
  Dims position = Dims::filled(dims.size(), 0);
  for (std::int64_t left = count_of(dims); left > 0; --left) {
    visit(offset);
    for (int axis = dims.size() - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++position[axis] < dims[axis]) break;
      offset -= strides[axis] * dims[axis];
      position[axis] = 0;
    }
  }
}

}  // namespace symgrad::detail::sparsity
