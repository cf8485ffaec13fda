// A filter is packed one slab at a time, and a slab stays in the L2 cache. Its layout is [depth][tap][column], with the
// columns padded to whole vectors, whatever the filter's layout. So no packed copy of the whole filter is stored.
#pragma once

#include "../../../autodiff/cpu/prefetcher.hpp"
#include "window_kernels.hpp"

namespace symgrad::detail {

/// The columns are the results of a group, and the depth is its channels or, if it `is_transposed`, the other way
/// round.
struct FilterSlabs {
  struct Slab {
    std::int64_t first_column, columns;  // Among those of all groups.
    std::int64_t first_depth, depth;
    std::int64_t in_filter;
  };

  FilterSlabs(DType dtype, std::int64_t taps, const FilterGroups& filter, bool is_transposed);

  /// Panels of columns are numbered through all groups. Each is cut into `layers` slabs along the depth.
  Slab slab(std::int64_t panel, std::int64_t layer) const;
  std::int64_t bytes() const { return layer_depth * taps * width * size; }

  /// Prefetches the slab's part of the filter in that many steps, if that part consists of long contiguous runs.
  Prefetcher prefetcher(const Slab& slab, const std::byte* filter, std::int64_t steps) const;
  /// Packs a slab from the filter.
  void read(const Slab& slab, std::byte* to, const std::byte* filter) const;
  /// Unpacks a slab into the filter. The slabs must not be transposed.
  void write(const Slab& slab, std::byte* filter, const std::byte* from) const;

  std::int64_t size, taps;
  std::int64_t group_columns, group_depth;
  std::int64_t width, group_panels, panels;
  std::int64_t layer_depth, layers;
  std::int64_t tap_stride, column_stride, depth_stride, group_stride;  // In the filter.
  BlockCopy copy;
};

}  // namespace symgrad::detail
