#pragma once

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// A value for all rows, with what is known about it.
struct Rows {
  /// Says that each row is one-hot, as the seeds of a Jacobian are. `places` has the flat index of each row's 1.
  struct Units {
    Output places;
    bool is_identity;  // The rows form an identity matrix.
  };

  Output value;
  /// True if the rows lie along axis 0 of `value`. Otherwise all rows share `value`.
  bool is_batched = false;
  std::shared_ptr<const Units> units = {};
  /// Set for the stack of a Scan whose number of steps is batched: that number, as a value of the body. The stack is
  /// padded to the longest row's steps, so only a Scan with the same number of steps may read it.
  Value padded_steps = {};
  /// What the idle rows hold, if that is known: the elements of this argument of the body, or zeros for an empty Value.
  std::optional<Value> when_idle = {};
};

using RowList = std::vector<Rows>;
using FunctionOfRow = std::function<Outputs(const Outputs&)>;

}  // namespace symgrad::detail
