// One step of Dormand and Prince's pair of orders 5 and 4. The stages are a loop, so the slope is built only once.
#pragma once

#include <functional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

using Slope = std::function<Output(const Output& t, const Output& y)>;

struct TrialStep {
  Output y;
  /// The local error estimate: the difference of `y` from the step of order 4, which grows as h⁵.
  Output error;
};

///@{
/// Steps from time `t` to `t + h`, without or with an error estimate. `t` and `h` are float64, and `slope` gets its
/// time in the dtype of `y`.
Output take_step(const Slope& slope, const Output& t, const Output& y, const Output& h);
TrialStep try_step(const Slope& slope, const Output& t, const Output& y, const Output& h);
///@}

}  // namespace symgrad::detail
