#pragma once

#include <memory>
#include <vector>

#include "bound_segment.hpp"
#include "plan_memory.hpp"
#include "row_tiles.hpp"
#include "value_table.hpp"

namespace symgrad::detail {

/// Turns segments of a plan into jobs, for the extents that are in a value table. It keeps its lists between calls, so
/// binding to new extents soon stops allocating.
class Binder {
 public:
  Binder(const Plan& plan, ValueTable& values) : plan_(plan), values_(values), states_(plan.steps.size()) {}

  /// The segments before this one must be bound, and have run if this one is dynamic.
  void bind(int segment, BoundSegment& bound);

 private:
  enum Pool { transient_pool, lasting_pool, first_tile_pool };

  /// A part of the rows of a group: `share` of `units`. The default is all of them.
  struct Rows {
    std::int64_t share = 1;
    std::int64_t units = 1;
    std::int64_t of(std::int64_t rows) const { return rows / units * share; }
  };

  /// An address that is relative to a block, or final if there is none.
  struct Place {
    Address address;
    int block = -1;
  };

  int bind_whole(const Plan::Step& step, int phase);
  int bind_in_tiles(const Plan::Group& group, const RowTiles& tiles, int phase);
  void bind_tile_step(const Plan::Step& step, const RowTiles& tiles, Rows rows, int phase, int time);
  void add_partial_sum(const Plan::Step& step, int slot, const RowTiles& tiles, Place term, int phase, bool is_first);
  void note_work(std::vector<Job>& jobs) const;
  GroupProfile profile(const Plan::Group& group);
  void prepare(const Plan::Step& step, Rows rows);
  void prepare_view(const NodeData& node, PrepareContext& context);
  PrepareContext context_for(const NodeData& node, std::span<const Operand> operands);

  Place add_block(int pool, std::int64_t bytes, int birth, int death);
  void place_output(int value, int birth, int death);
  Place place_of(int value) { return {values_[value].address, values_[value].block}; }
  int add_operand(Place place, int phase, int time = 0);
  void resolve_addresses();

  const Plan& plan_;
  ValueTable& values_;
  std::vector<std::shared_ptr<void>> states_;
  MemoryPlanner planner_;

  int segment_ = 0;
  BoundSegment* bound_ = nullptr;
  int check_phase_ = -1;
  PreparedKernel kernel_;
  std::vector<Layout> layouts_;
  std::vector<MemoryBlock> blocks_;
  std::vector<int> address_blocks_;
  std::vector<std::int64_t> pool_bytes_;
  std::vector<Place> partials_;  // Of the sums of the group being bound.
  std::size_t next_partial_ = 0;
};

}  // namespace symgrad::detail
