#pragma once

#include "row_phase_binder.hpp"

namespace symgrad::detail {

/// Turns segments of a plan into jobs, for the extents that are in a value table. It keeps its lists between calls, so
/// binding to new extents soon stops allocating.
class Binder {
 public:
  Binder(const Plan& plan, ValueTable& values)
      : plan_(plan),
        values_(values),
        preparer_(plan, values),
        addresses_(plan, values),
        row_phases_(plan, values, preparer_, addresses_) {}
  Binder(const Binder&) = delete;
  Binder& operator=(const Binder&) = delete;

  /// The segments before this one must be bound, and have run if this one is dynamic.
  void bind(int segment, BoundSegment& bound);

 private:
  /// Gives each stage of the step a phase, from `phase` on, and returns the first phase after them.
  int bind_whole(const Plan::Step& step, int phase, BoundSegment& bound);

  const Plan& plan_;
  ValueTable& values_;
  StepPreparer preparer_;
  AddressPlanner addresses_;
  RowPhaseBinder row_phases_;
};

}  // namespace symgrad::detail
