#pragma once

#include <vector>

#include "program.hpp"

namespace symgrad::detail {

/// A program in the order in which it runs. It holds for any extents of its arguments' symbols, and never changes.
struct Plan {
  /// The loosest layout that all readers of a value can work with.
  enum class Strides { arbitrary, adjacent_columns, row_major };

  struct ValueUse {
    Strides strides = Strides::arbitrary;
    int result = -1;
    bool is_read = false;         // Its data is needed, and not just its shape.
    bool leaves_group = false;    // It, or a view of it, is read by another group.
    bool leaves_segment = false;  // It, or a view of it, is read by a later segment.
  };

  /// One for each node.
  struct Step {
    const NodeData* node = nullptr;
    bool runs = false;            // False for arguments, constants and nodes of which only the shapes are needed.
    bool commits = false;         // It changes a variable.
    bool has_rows = false;        // It can run on a range of rows at a time.
    int first_summed = 0;         // If so: the outputs from here on are sums over the ranges.
    std::int64_t inner_rows = 0;  // As in `RowRule`.
    std::vector<bool> splits;     // If so: the inputs of which it gets only the range.

    bool is_summed(int output) const { return output >= first_summed; }
  };

  /// One step, or several that pass ranges of rows to each other and so may run together, tile by tile.
  using Group = std::vector<int>;
  /// Groups that do not depend on each other.
  using Level = std::vector<Group>;

  /// Levels whose extents are all known once the segments before have run.
  struct Segment {
    std::vector<int> steps;    // Producers first, those that do not run included.
    std::vector<int> dynamic;  // Those whose extents depend on computed values.
    std::vector<Level> levels;
    std::vector<int> results;
  };

  Program program;
  ValueNumbers numbers;
  bool is_optimized = false;
  std::vector<ValueUse> values = {};
  std::vector<Step> steps = {};
  std::vector<Segment> segments = {};
};

}  // namespace symgrad::detail
