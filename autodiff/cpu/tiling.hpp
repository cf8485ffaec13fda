#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "../tensor/memory.hpp"
#include "../tensor/shape.hpp"
#include "offsets.hpp"

namespace symgrad::detail {

/// Rewrites an iteration over `extents` with as few axes as all `strides` allow, but at least two: axes of extent 1 are
/// dropped, and neighbours are merged where every operand steps through them as through one axis.
void coalesce(Dims& extents, std::span<Dims> strides);

/// The strides with which an input is read when it is broadcast to `shape`.
Dims broadcast_strides(const Shape& input_shape, const Dims& input_strides, const Shape& shape);

/// One rectangle in the last two axes of an iteration.
struct Tile {
  std::int64_t outer;  // The position in the other axes, row-major.
  std::int64_t row, column;
  std::int64_t rows, columns;
};

/// Cuts the last two axes of a non-empty iteration into tiles, numbered in row-major order.
class Tiling {
 public:
  Tiling() = default;
  Tiling(const Dims& extents, std::int64_t tile_rows, std::int64_t tile_columns);

  std::int64_t count() const { return count_; }
  std::int64_t rows() const { return extents_[extents_.size() - 2]; }
  std::int64_t columns() const { return extents_.back(); }
  std::int64_t tile_rows() const { return tile_rows_; }
  std::int64_t tile_size() const { return tile_rows_ * tile_columns_; }

  /// Where `tile` starts in an operand with these strides.
  std::int64_t offset(const Tile& tile, const Dims& strides) const {
    const int last = extents_.size() - 1;
    return offset_of(tile.outer, extents_, last - 1, strides) + tile.row * strides[last - 1] +
           tile.column * strides[last];
  }

  /// Calls `visit(tile)` for the tiles from `first` up to `last`.
  template <class Visit>
  void for_each(std::int64_t first, std::int64_t last, const Visit& visit) const {
    Tile tile{};
    if (first > 0) {
      tile.column = first % across_ * tile_columns_;
      tile.row = first / across_ % down_ * tile_rows_;
      tile.outer = first / across_ / down_;
    }
    for (std::int64_t index = first; index < last; ++index) {
      tile.rows = std::min(tile_rows_, rows() - tile.row);
      tile.columns = std::min(tile_columns_, columns() - tile.column);
      visit(tile);
      tile.column += tile_columns_;
      if (tile.column < columns()) continue;
      tile.column = 0;
      tile.row += tile_rows_;
      if (tile.row < rows()) continue;
      tile.row = 0;
      ++tile.outer;
    }
  }

 private:
  Dims extents_;
  std::int64_t tile_rows_ = 1;
  std::int64_t tile_columns_ = 1;
  std::int64_t across_ = 0;
  std::int64_t down_ = 0;
  std::int64_t count_ = 0;
};

}  // namespace symgrad::detail
