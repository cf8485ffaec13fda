// Under a predicate for each row, a body runs for all rows while any needs it. The others are idle, and their values
// may be anything. They must not make an op fail or hang, nor pass a NaN to the gradient of what the rows share.
#pragma once

#include "../../autodiff/graph/body.hpp"

namespace symgrad::detail {

struct BatchStep;

/// The mask of the rows that a body runs for. At least one must be active whenever an op runs that is not
/// `is_safe_when_idle`.
class ActiveRows {
 public:
  /// `holds` has a bool for each row.
  explicit ActiveRows(Output holds);

  const Output& holds() const { return holds_; }
  /// Selects `if_active` in the active rows and `if_idle` in the others.
  Output choose(const Output& if_active, const Input& if_idle) const;
  /// Returns a batched value with its idle rows replaced by copies of an active one.
  Output without_idle(const Output& value) const;

 private:
  Output holds_;
  Output source_;  // The number of an active row, as a vector.
};

/// True if no values can make the node fail, and its gradient keeps a zero in a row zero.
bool is_safe_when_idle(const NodeData& node);
bool is_safe_when_idle(const Body& body);

/// Replaces the idle rows in the inputs of a node that is not `is_safe_when_idle`.
void replace_idle_rows(BatchStep& step, const ActiveRows& active);

/// `Rows::when_idle` for the result of a node. It lets a loop keep a large carry in its idle rows without copying it.
std::optional<Value> result_when_idle(const BatchStep& step);

/// True for a float that is zero but for a few places, as the gradient of an indexed read is.
bool is_mostly_zeros(const NodeData& node);
bool is_sum_of_equal_shapes(const NodeData& node);

}  // namespace symgrad::detail
