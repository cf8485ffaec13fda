#pragma once

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// A value for all rows, with what is known about it.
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
  /// For the stack of a Scan in which each row takes its own number of steps: that number, in the body. The stack is
  /// padded to the most steps, so only a Scan of the same steps may read it.
  Value padded_steps = {};
  /// The argument of the body whose elements it has in the idle rows, or an empty Value if it is zero there.
  std::optional<Value> when_idle = {};
};

using RowList = std::vector<Rows>;
using OfOneRow = std::function<Outputs(const Outputs&)>;

}  // namespace symgrad::detail
