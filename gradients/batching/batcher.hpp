// Builds a body, which was made for one row, for all rows at once.
#pragma once

#include "../reach.hpp"
#include "batching_registry.hpp"

namespace symgrad::detail {

/// A value for all rows.
struct Rows {
  /// Says that each row is 1 at one place, in row-major order, and 0 elsewhere, as the seeds of a Jacobian are.
  struct Units {
    Output places;
    bool is_identity;  // The places are 0, 1 and so on, to the last.
  };

  Output value;
  /// True if the rows lie along axis 0 of `value`. Otherwise each of them is the whole.
  bool is_batched = false;
  std::shared_ptr<const Units> units = {};
};

using RowList = std::vector<Rows>;
using OfOneRow = std::function<Outputs(const Outputs&)>;

/// The inputs of `transform`, checked to have the same number of rows.
RowList rows_of_inputs(const Inputs& xs, std::string_view transform);

/// Tells which values are batched.
Reach reach_of_rows();
Reach::Flags batched_flags(const RowList& list);

class Batcher {
 public:
  /// `count` is the number of rows, as an int64 scalar. A null `registry` is the standard one.
  Batcher(Output count, const BatchingRegistry* registry);

  const Output& count() const { return count_; }
  Reach& reach() { return reach_; }

  /// The results of `body`. One in which a shape depends on the values of a row runs row by row.
  RowList run(const Body& body, const RowList& arguments);
  RowList run(const OfOneRow& function, const RowList& arguments);

  /// With the rows along axis 0.
  Output batched(const Rows& rows) const;
  /// Batched or not, as `Reach` has foretold.
  Output as_foretold(const Rows& rows, bool is_batched) const;
  /// `{count, extents...}`.
  std::vector<Input> with_count(std::vector<Input> extents) const;

 private:
  // This and `run_node` give none if a value may have another shape in each row.
  std::optional<RowList> run_by_rules(const Body& body, const RowList& arguments);
  RowList run_in_loop(const OfOneRow& function, const RowList& arguments);
  std::optional<RowList> run_node(NodeData& node, RowList inputs, std::vector<bool> used);

  Output count_;
  const BatchingRegistry& registry_;
  Reach reach_;
};

/// A function that has been built for one row, and can be applied to any number of them.
class RowFunction {
 public:
  /// `function` gets values with the types of one row of `rows`. If `draws_per_row`, its random ops differ by row.
  RowFunction(const OfOneRow& function, const RowList& rows, bool draws_per_row);

  /// The results for these rows, stacked. `numbers` has the number of each row among all.
  Outputs on_rows(const RowList& rows, const Output& numbers, const BatchingRegistry* registry) const;
  /// The arguments of `body`.
  RowList arguments(const RowList& rows, const Output& numbers) const;
  const Body& body() const { return *closure_.body; }

 private:
  Closure closure_;
};

}  // namespace symgrad::detail
