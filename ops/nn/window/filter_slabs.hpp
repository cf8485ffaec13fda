// A filter is worked on one slab at a time, which stays in the second cache. A slab is [depth][tap][column], with the
// columns in whole vectors, whatever the layout of the filter. So no other layout of the whole filter is ever stored.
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

  /// Asks for the slab's part of the filter in so many steps, if that lies in long runs.
  Prefetcher prefetcher(const Slab& slab, const std::byte* filter, std::int64_t steps) const;
  void read(const Slab& slab, std::byte* to, const std::byte* filter) const;
  /// Not for a transposed one.
  void write(const Slab& slab, std::byte* filter, const std::byte* from) const;

  std::int64_t size, taps;
  std::int64_t group_columns, group_depth;
  std::int64_t width, group_panels, panels;
  std::int64_t layer_depth, layers;
  std::int64_t tap_stride, column_stride, depth_stride, group_stride;  // In the filter.
  BlockCopy copy;
};

}  // namespace symgrad::detail
