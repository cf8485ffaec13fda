// One step of Dormand and Prince's pair of orders 5 and 4. The stages are a loop, so the slope is built only once.
#pragma once

#include <functional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

using Slope = std::function<Output(const Output& t, const Output& y)>;

struct TrialStep {
  Output y;
  /// Its difference from the step of order 4, which grows as h⁵.
  Output error;
};

///@{
/// From time `t` to `t + h`. These are float64 whatever the dtype of `y`, in which `slope` gets its time.
Output take_step(const Slope& slope, const Output& t, const Output& y, const Output& h);
TrialStep try_step(const Slope& slope, const Output& t, const Output& y, const Output& h);
///@}

}  // namespace symgrad::detail
