#pragma once

#include <cstdint>

namespace symgrad::detail {

/// What a group of steps would do if it ran whole.
struct GroupProfile {
  std::int64_t units = 0;      // The rows of every split value divide into this many equal parts.
  std::int64_t most_rows = 0;  // The most rows that a split value has.
  int stages = 0;
  double cost = 0;          // In nanoseconds.
  double made_bytes = 0;    // The split values that it computes.
  double split_bytes = 0;   // The split values that it reads.
  double whole_bytes = 0;   // The values that each tile would read in full.
  double summed_bytes = 0;  // The sums over rows.
};

/// How a row phase is cut. A chunk is a run of tiles on one thread, with one partial result for each sum.
struct RowTiles {
  std::int64_t units = 1;
  std::int64_t units_per_tile = 1;
  std::int64_t tiles = 1;  // 1 means that the steps should run whole, one after the other.
  std::int64_t tiles_per_chunk = 1;
  std::int64_t chunks = 1;
};

/// Depends on the profile alone, never on threads or cache sizes, so that sums are grouped alike everywhere.
RowTiles choose_tiles(const GroupProfile& profile);

}  // namespace symgrad::detail
