#include "row_tiles.hpp"

#include <algorithm>
#include <bit>

#include "../tensor/memory.hpp"

namespace symgrad::detail {
namespace {

constexpr double least_tile_cost = 5000;
constexpr double least_stage_cost = 500;  // Of a stage on one tile, on average; calling it costs a tenth of this.
constexpr double cached_bytes = 192 << 10;
constexpr double cached_whole_bytes = 576 << 10;  // Up to this, what every tile reads stays in the second cache.
constexpr double least_rows = 16;                 // For products, which reuse their other operand once for each row.
constexpr double wanted_tiles = 64;
constexpr double cached_partial_bytes = 256 << 10;
constexpr std::int64_t least_chunks = 8;
constexpr std::int64_t most_tiles_per_chunk = 64;  // A chunk adds its tiles' sums one by one, which loses accuracy.

bool should_halve(const GroupProfile& p, std::int64_t units_per_tile) {
  const double share = static_cast<double>(units_per_tile) / 2 / static_cast<double>(p.units);
  const double cost = p.cost * share;
  // The first cut spares two threads a meeting after each step, which is worth shorter products.
  const bool is_cached = p.whole_bytes <= cached_whole_bytes;
  const bool is_first = is_cached && units_per_tile == p.units;
  const double reread = is_first ? 0 : p.whole_bytes / (is_cached ? 2 : 1);
  const bool still_pays = cost >= least_tile_cost && cost >= least_stage_cost * p.stages &&
                          (p.made_bytes + p.split_bytes) * share * 2 >= reread + 2 * p.summed_bytes;
  const bool is_wanted = share * wanted_tiles >= 1 || p.made_bytes * share * 2 > cached_bytes;
  const bool keeps_rows = static_cast<double>(p.most_rows) * share >= least_rows / (is_first ? 4 : 1) ||
                          p.made_bytes * share * 4 > std::max(cached_bytes, 2 * p.whole_bytes);
  return units_per_tile > 1 && still_pays && is_wanted && keeps_rows;
}

}  // namespace

RowTiles choose_tiles(const GroupProfile& profile) {
  if (profile.units < 2) return {};
  // A few tiles are made equal. Many are a power of two long, which suits the kernels, and the last is shorter.
  std::int64_t length = profile.units;
  while (should_halve(profile, length)) length = ceil_div(length, 2);
  if (profile.units / length >= 8)
    length = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(length + length / 2));
  RowTiles result = {.units = profile.units, .units_per_tile = length, .tiles = ceil_div(profile.units, length)};
  // A few huge tiles would leave threads idle that the steps could use on their own.
  constexpr double huge_stage_cost = 200'000;
  if (result.tiles < 4 && profile.cost / static_cast<double>(result.tiles * profile.stages) > huge_stage_cost)
    return {};
  const double fitting = std::min(cached_partial_bytes / std::max(profile.summed_bytes, 1.0), 2 * wanted_tiles);
  const std::int64_t chunks = std::max(least_chunks, static_cast<std::int64_t>(fitting));
  result.tiles_per_chunk = std::min(ceil_div(result.tiles, chunks), most_tiles_per_chunk);
  result.chunks = ceil_div(result.tiles, result.tiles_per_chunk);
  return result;
}

}  // namespace symgrad::detail
