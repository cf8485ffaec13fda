// Builds a body, which was made for one row, for all rows at once.
#pragma once

#include "../reach.hpp"
#include "batching_registry.hpp"
#include "idle_rows.hpp"
#include "rows.hpp"

namespace symgrad::detail {

/// Returns the analysis of which values are batched.
Reach reach_of_rows();
Reach::Flags batched_flags(const RowList& list);

class Batcher {
 public:
  /// `count` is the number of rows, as an int64 scalar. A null `registry` is the standard one.
  Batcher(Output count, const BatchingRegistry* registry);

  const Output& count() const { return count_; }
  const BatchingRegistry& registry() const { return registry_; }
  Reach& reach() { return reach_; }

  /// The results of `body`. One in which a shape depends on the values of a row runs row by row.
  RowList run(const Body& body, const RowList& arguments);
  RowList run(const FunctionOfRow& function, const RowList& arguments);

  /// Runs `body` with only `rows` active, which must be active now. In the other rows, its results are unspecified.
  RowList run_for(const ActiveRows& rows, const Body& body, RowList arguments);
  /// Null if all rows are active.
  const ActiveRows* active() const { return active_; }
  /// Returns the rows that were active before.
  const ActiveRows* set_active(const ActiveRows* rows) { return std::exchange(active_, rows); }
  /// The rows that are active, and for which the batched bool `holds` is true.
  Output active_and(const Output& holds) const;

  /// Returns the value with the rows along axis 0, broadcasting a shared one.
  Output batched(const Rows& rows) const;
  /// Returns the value in batched or in shared form, to match what `Reach` found for a carry or a branch's result.
  Output batched_or_shared(const Rows& rows, bool is_batched) const;
  /// `{count, extents...}`.
  std::vector<Input> with_count(std::vector<Input> extents) const;

 private:
  Output count_;
  const BatchingRegistry& registry_;
  Reach reach_;
  const ActiveRows* active_ = nullptr;
};

}  // namespace symgrad::detail
