#pragma once

#include <vector>

#include "bound_segment.hpp"
#include "plan_memory.hpp"
#include "value_table.hpp"

namespace symgrad::detail {

/// An address that is relative to a block, or final if there is none.
struct Place {
  Address address;
  int block = -1;
};

/// Collects the operands of a segment's jobs and the blocks of memory that hold them, and then gives them addresses.
class AddressPlanner {
 public:
  /// Each row phase has a pool for the values of one tile, from `first_tile_pool` on.
  enum Pool { transient_pool, lasting_pool, first_tile_pool };

  AddressPlanner(const Plan& plan, ValueTable& values) : plan_(plan), values_(values) {}

  /// Starts on a segment, whose list of addresses must be empty.
  void begin(BoundSegment& bound);

  /// `birth` and `death` are phases or, in a tile's pool, steps within the tile.
  Place add_block(int pool, std::int64_t bytes, int birth, int death);
  /// Places a value at its alias, or in the run's result, or else in a new block.
  void place_output(int value, int birth, int death);
  Place place_of(int value) { return {values_[value].address, values_[value].block}; }
  /// The place of an input that a kernel gets whole; none if the kernel does not read it.
  Place place_of_input(const NodeData& node, int input) {
    return node.reads_data(input) ? place_of(plan_.numbers(node.inputs[input])) : Place();
  }

  /// Appends an operand, and returns the index of the next one. Keeps its block alive until `phase` or, if the block
  /// holds one tile, until the step at `time` within the tile.
  int add_operand(Place place, int phase, int time = 0);
  int block_of_operand(int operand) const { return address_blocks_[operand]; }

  /// Places the blocks, makes every address of the segment final, and sets the sizes of its memory.
  void resolve(int segment);

 private:
  const Plan& plan_;
  ValueTable& values_;
  MemoryPlanner planner_;
  BoundSegment* bound_ = nullptr;
  std::vector<MemoryBlock> blocks_;
  std::vector<int> address_blocks_;
  std::vector<std::int64_t> pool_bytes_;
};

}  // namespace symgrad::detail
