// Builds a body, which was made for one row, for all rows at once.
#pragma once

#include "../reach.hpp"
#include "batching_registry.hpp"
#include "idle_rows.hpp"
#include "rows.hpp"

namespace symgrad::detail {

/// Tells which values are batched.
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
  RowList run(const OfOneRow& function, const RowList& arguments);

  /// The results of `body` in these rows, which must be among the active ones. In the others they mean nothing.
  RowList run_for(const ActiveRows& rows, const Body& body, RowList arguments);
  /// Null if all rows are active.
  const ActiveRows* active() const { return active_; }
  /// Returns the rows that were active before.
  const ActiveRows* set_active(const ActiveRows* rows) { return std::exchange(active_, rows); }
  /// The rows that are active, and for which the batched bool `holds` is true.
  Output active_and(const Output& holds) const;

  /// With the rows along axis 0.
  Output batched(const Rows& rows) const;
  /// Batched or not, as `Reach` has foretold.
  Output as_foretold(const Rows& rows, bool is_batched) const;
  /// `{count, extents...}`.
  std::vector<Input> with_count(std::vector<Input> extents) const;

 private:
  Output count_;
  const BatchingRegistry& registry_;
  Reach reach_;
  const ActiveRows* active_ = nullptr;
};

}  // namespace symgrad::detail
