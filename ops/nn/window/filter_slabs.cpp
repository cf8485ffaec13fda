#include "filter_slabs.hpp"

#include "../../../autodiff/cpu/dispatch.hpp"
#include "direct.hpp"

namespace symgrad::detail {

FilterSlabs::FilterSlabs(DType dtype, std::int64_t taps, const FilterGroups& filter, bool is_transposed)
    : size(size_of(dtype)),
      taps(taps),
      group_columns(is_transposed ? filter.channels : filter.results),
      group_depth(is_transposed ? filter.results : filter.channels),
      copy(kernels<CopyKernels>().for_size(size)) {
  constexpr std::int64_t cached_bytes = 160 << 10;
  constexpr std::int64_t most_terms = 1024;  // The most terms in one sum, which bounds its rounding error.
  const DirectKernels& loops = kernels<DirectKernels>();
  const std::int64_t lanes = loops.vector_bytes / size;
  width = round_up(ceil_div(group_columns, ceil_div(group_columns * size, loops.panel_bytes)), lanes);
  group_panels = ceil_div(group_columns, width);
  panels = filter.groups * group_panels;
  const std::int64_t usual = std::min(cached_bytes / (width * size), most_terms) / taps;
  // With many taps, a slab may be up to three times that deep, since the loops are slow at a very small depth.
  const std::int64_t fitting = std::max(usual, std::clamp<std::int64_t>(3 * usual, 1, 16));
  const std::int64_t unit = fitting >= 16 ? 16 : 1;
  layers = std::max<std::int64_t>(ceil_div(group_depth, fitting / unit * unit), 1);
  layer_depth = round_up(ceil_div(group_depth, layers), unit);

  const std::int64_t results = filter.groups * filter.results;
  tap_stride = filter.has_taps_last ? 1 : filter.channels * results;
  column_stride = filter.has_taps_last ? filter.channels * taps : 1;
  depth_stride = filter.has_taps_last ? taps : results;
  group_stride = filter.results * column_stride;
  if (is_transposed) std::swap(column_stride, depth_stride);
}

FilterSlabs::Slab FilterSlabs::slab(std::int64_t panel, std::int64_t layer) const {
  const std::int64_t group = panel / group_panels;
  const std::int64_t column = panel % group_panels * width;
  const std::int64_t depth = layer * layer_depth;
  return {group * group_columns + column, std::min(width, group_columns - column), group * group_depth + depth,
          std::min(layer_depth, group_depth - depth),
          group * group_stride + column * column_stride + depth * depth_stride};
}

Prefetcher FilterSlabs::prefetcher(const Slab& slab, const std::byte* filter, std::int64_t steps) const {
  const bool is_by_column = depth_stride < column_stride;
  const std::int64_t runs = is_by_column ? slab.columns : slab.depth;
  const std::int64_t length = (is_by_column ? slab.depth : slab.columns) * taps;
  const std::int64_t stride = std::max(column_stride, depth_stride);
  if (tap_stride != 1 && taps > 1) return {};
  return {filter + slab.in_filter * size, {runs, length * size, stride * size, 1}, std::max<std::int64_t>(steps, 1)};
}

void FilterSlabs::read(const Slab& slab, std::byte* to, const std::byte* filter) const {
  const std::byte* from = filter + slab.in_filter * size;
  if (depth_stride == taps * tap_stride) {
    copy(to, from, {slab.depth * taps, slab.columns, tap_stride, column_stride, width});
  } else if (tap_stride == 1 && taps > 1) {
    for (std::int64_t k = 0; k < slab.depth; ++k) {
      copy(to + k * taps * width * size, from + k * depth_stride * size, {taps, slab.columns, 1, column_stride, width});
    }
  } else {
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      copy(to + tap * width * size, from + tap * tap_stride * size,
           {slab.depth, slab.columns, depth_stride, column_stride, taps * width});
    }
  }
}

void FilterSlabs::write(const Slab& slab, std::byte* filter, const std::byte* from) const {
  std::byte* to = filter + slab.in_filter * size;
  if (column_stride != 1) return copy(to, from, {slab.columns, slab.depth * taps, 1, width, column_stride});
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    copy(to + tap * tap_stride * size, from + tap * width * size,
         {slab.depth, slab.columns, taps * width, 1, depth_stride});
  }
}

}  // namespace symgrad::detail
