#include "row_tiles.hpp"

#include <algorithm>
#include <bit>

#include "../cpu/costs.hpp"
#include "../tensor/memory.hpp"

namespace symgrad::detail {
namespace {

bool should_halve(const GroupProfile& p, std::int64_t units_per_tile) {
  const double share =
      static_cast<double>(units_per_tile) / 2 / static_cast<double>(p.units);  // Of all rows, in a half.
  const double cost = p.cost * share;
  const double made_bytes = p.made_bytes * share;
  const bool is_cached = p.whole_bytes <= costs::cached_whole_bytes;
  const bool is_first = is_cached && units_per_tile == p.units;
  // Each further tile reads the shared operands again, at half the price if they are cached, and loads and stores the
  // partial sums. The tile's own data must outweigh that. The first cut rereads nothing, since it is between two cores.
  const double reread_bytes = is_first ? 0 : p.whole_bytes / (is_cached ? 2 : 1);
  const double overhead_bytes = reread_bytes + 2 * p.summed_bytes;
  const double tile_bytes = (p.made_bytes + p.split_bytes) * share * 2;
  const bool still_pays =
      cost >= costs::least_tile_cost && cost >= costs::least_stage_cost * p.stages && tile_bytes >= overhead_bytes;
  const bool is_wanted = share * costs::wanted_tiles >= 1 || 2 * made_bytes > costs::cached_tile_bytes;
  // A tile may have too few rows for a fast product only if its values would otherwise crowd the cache.
  const bool keeps_rows =
      static_cast<double>(p.most_rows) * share >= (is_first ? costs::least_half_rows : costs::least_tile_rows) ||
      4 * made_bytes > std::max(costs::cached_tile_bytes, 2 * p.whole_bytes);
  return units_per_tile > 1 && still_pays && is_wanted && keeps_rows;
}

}  // namespace

RowTiles choose_tiles(const GroupProfile& profile) {
  if (profile.units < 2) return {};
  std::int64_t length = profile.units;
  while (should_halve(profile, length)) length = ceil_div(length, 2);
  if (profile.units / length >= costs::least_rounded_tiles)
    length = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(length + length / 2));
  RowTiles result = {.units = profile.units, .units_per_tile = length, .tiles = ceil_div(profile.units, length)};
  if (result.tiles < costs::least_huge_tiles &&
      profile.cost / static_cast<double>(result.tiles * profile.stages) > costs::huge_stage_cost)
    return {};
  const double fitting =
      std::min(costs::cached_partial_bytes / std::max(profile.summed_bytes, 1.0), 2 * costs::wanted_tiles);
  const std::int64_t chunks = std::max(costs::least_chunks, static_cast<std::int64_t>(fitting));
  result.tiles_per_chunk = std::min(ceil_div(result.tiles, chunks), costs::most_tiles_per_chunk);
  result.chunks = ceil_div(result.tiles, result.tiles_per_chunk);
  return result;
}

}  // namespace symgrad::detail
