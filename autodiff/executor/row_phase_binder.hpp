#pragma once

#include <vector>

#include "address_planner.hpp"
#include "row_tiles.hpp"
#include "step_preparer.hpp"

namespace symgrad::detail {

/// Turns a group of steps into a row phase: jobs that run on one tile of rows after another.
class RowPhaseBinder {
 public:
  RowPhaseBinder(const Plan& plan, ValueTable& values, StepPreparer& preparer, AddressPlanner& addresses)
      : plan_(plan), values_(values), preparer_(preparer), addresses_(addresses) {}

  /// What the group would do if it ran whole, for `choose_tiles`.
  GroupProfile profile(const Plan::Group& group);
  /// Adds the row phase to `bound` at `phase`, and returns the first phase after it and its sums.
  int bind(const Plan::Group& group, const RowTiles& tiles, int phase, BoundSegment& bound);

 private:
  void bind_step(const Plan::Step& step, const RowTiles& tiles, RowShare rows, int phase, int time);
  void add_partial_sum(const Plan::Step& step, int slot, const RowTiles& tiles, Place term, int phase, bool is_first);

  const Plan& plan_;
  ValueTable& values_;
  StepPreparer& preparer_;
  AddressPlanner& addresses_;
  BoundSegment* bound_ = nullptr;
  std::vector<Place> partials_;  // The partial sums of the group that is being bound.
  std::size_t next_partial_ = 0;
};

}  // namespace symgrad::detail
