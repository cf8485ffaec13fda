#pragma once

#include "nest.hpp"

namespace symgrad::detail {

/// How a nest is cut into tiles, each of which is one call of its kernel. It depends on shapes and the instruction set
/// alone, since it decides the order of sums.
struct NestTiles {
  /// Elements. A tile that goes through buffers has at most this many.
  static constexpr std::int64_t most_buffered = 1024;

  /// Merges the axes of `nest`, which must not be empty, and puts last the one that is best run in lanes.
  explicit NestTiles(Nest& nest);

  /// True if the kernel cannot walk the access, so that its tile must be copied to or from a buffer.
  static bool is_buffered(const Nest::Access& access);

  /// The nest of one whole tile, without the axes along which that has only one position.
  Nest tile_of(const Nest& nest) const;
  /// Into how many parts the tiles cut a reduction.
  std::int64_t parts_of(const Nest::Access& access) const;

  Dims sizes;   // The extents of a whole tile.
  Dims counts;  // The number of tiles along each axis.
  Dims looped;  // The axes that `tile_of` keeps.
  std::int64_t count = 1;
};

}  // namespace symgrad::detail
