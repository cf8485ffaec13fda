#include "nest_tiles.hpp"

#include "../../cpu/block_copy.hpp"
#include "../../cpu/costs.hpp"
#include "../../cpu/dispatch.hpp"

namespace symgrad::detail {
namespace {

using Access = Nest::Access;
using std::int64_t;

constexpr int most_looped_axes = 3;

int64_t lanes_of(const Nest& nest) {
  int64_t widest = 4;
  for (const Term& term : nest.terms) widest = std::max(widest, size_of(term.dtype));
  return vector_bytes() / widest;
}

bool is_strided(const Access& access, int axis) { return access.strides[axis] != 1 && access.strides[axis] != 0; }

// The cost for each element, if `axis` runs in lanes and `other` is the one before it.
double cost_along(const Nest& nest, int axis, int other) {
  const int64_t length = nest.extents[axis];
  // Only the interpreter runs on the baseline, and it starts each op anew for each row.
  constexpr double interpreted_op_cost = 4 * costs::row_cost;
  double row =
      active_isa() == Isa::baseline ? interpreted_op_cost * static_cast<double>(nest.terms.size()) : costs::row_cost;
  row += nest.element_cost() * static_cast<double>(round_up(length, lanes_of(nest)));
  double copies = 0;
  for (const Access& access : nest.accesses) {
    if (access.reducer && access.strides[axis] == 0) row += costs::fold_cost;
    const bool is_narrow = nest.extents[other] <= most_narrow_columns && access.strides[other] == 1 &&
                           access.strides[axis] == nest.extents[other] && size_of(access.dtype) >= 4;
    if (is_strided(access, axis)) copies += is_narrow ? costs::narrow_element_cost : costs::buffered_element_cost;
  }
  // A tile that goes through buffers spans only these two axes.
  const auto tile = static_cast<double>(std::min(NestTiles::most_buffered, length * nest.extents[other]));
  return row / static_cast<double>(length) + (copies > 0 ? copies + costs::buffered_tile_cost / tile : 0);
}

// The other axes keep their order.
void put_best_axis_last(Nest& nest) {
  const int last = nest.extents.size() - 1;
  int best = last;
  double least = cost_along(nest, last, last - 1);
  for (int axis = last - 1; axis >= 0; --axis) {
    const double cost = cost_along(nest, axis, last) * (axis == last - 1 ? 1 : costs::outer_lanes_factor);
    if (nest.extents[axis] == 1 || cost >= least) continue;
    best = axis;
    least = cost;
  }
  const auto move = [&](Dims& dims) { std::rotate(dims.begin() + best, dims.begin() + best + 1, dims.end()); };
  move(nest.extents);
  for (Access& access : nest.accesses) move(access.strides);
}

// The length of equal pieces of at most `limit`, in whole vectors if there are several.
int64_t piece_length(int64_t length, int64_t limit, int64_t multiple) {
  return length <= limit ? length : round_up(ceil_div(length, ceil_div(length, limit)), multiple);
}

}  // namespace

bool NestTiles::is_buffered(const Access& access) { return is_strided(access, access.strides.size() - 1); }

NestTiles::NestTiles(Nest& nest) {
  nest.coalesce_axes();
  put_best_axis_last(nest);
  const int last = nest.extents.size() - 1;
  const auto is_reduced = [&](int axis) {
    return std::ranges::any_of(nest.accesses,
                               [&](const Access& each) { return each.reducer && each.strides[axis] == 0; });
  };
  const bool has_buffers = std::ranges::any_of(nest.accesses, is_buffered);
  const bool sums_rows = nest.extents[last - 1] > 1 && is_reduced(last - 1);
  // A tile that sums rows takes many, so that its partial results are few. One that is buffered is a rectangle that
  // uses whole cache lines on both sides of the copy.
  int64_t room = has_buffers ? most_buffered : costs::tile_elements * (sums_rows ? 8 : 1);
  int64_t longest = has_buffers ? room / std::min(nest.extents[last - 1], map_lanes) / map_lanes * map_lanes
                    : sums_rows ? room / costs::most_chained_terms
                                : room;
  if (is_reduced(last)) longest = std::min(longest, costs::most_chained_terms * lanes_of(nest));
  sizes = Dims::filled(last + 1, 1);
  sizes[last] = piece_length(nest.extents[last], longest, map_lanes);
  room /= sizes[last];
  int64_t chain = costs::most_chained_terms;
  for (int axis = last - 1; axis > last - (has_buffers ? 2 : most_looped_axes) && axis >= 0; --axis) {
    sizes[axis] =
        piece_length(nest.extents[axis], std::max<int64_t>(1, is_reduced(axis) ? std::min(room, chain) : room), 1);
    room /= sizes[axis];
    if (is_reduced(axis)) chain /= sizes[axis];
  }
  for (int axis = 0; axis <= last; ++axis) {
    counts.push_back(ceil_div(nest.extents[axis], sizes[axis]));
    count *= counts.back();
    if (sizes[axis] > 1 || axis == last) looped.push_back(axis);
  }
}

Nest NestTiles::tile_of(const Nest& nest) const {
  Nest tile = {{}, nest.terms, nest.accesses};
  for (const int64_t axis : looped) tile.extents.push_back(sizes[static_cast<int>(axis)]);
  for (Access& access : tile.accesses) {
    const Dims whole = std::exchange(access.strides, {});
    for (const int64_t axis : looped) access.strides.push_back(whole[static_cast<int>(axis)]);
    if (!is_buffered(access)) continue;
    access.strides.back() = 1;
    if (looped.size() > 1 && access.strides[0] != 0) access.strides[0] = sizes.back();
  }
  return tile;
}

int64_t NestTiles::parts_of(const Access& access) const {
  int64_t parts = 1;
  for (int axis = 0; access.reducer && axis < counts.size(); ++axis)
    parts *= access.strides[axis] == 0 ? counts[axis] : 1;
  return parts;
}

}  // namespace symgrad::detail
