// L-BFGS on plain vectors.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "lbfgs.hpp"

namespace symgrad::detail {

using Coordinates = std::vector<double>;

/// A step, and the change of the gradient over it.
struct CurvaturePair {
  Coordinates s, y;
};

struct Objective {
  /// Returns the loss at `x`, and sets the gradient.
  std::function<double(const Coordinates& x, Coordinates& gradient)> evaluate;
  /// Rounds each element to the dtype in which it is stored, so that stopping and going on changes no bit.
  std::function<void(Coordinates&)> round;
  /// The machine epsilon of the narrowest dtype among the variables and the loss.
  double epsilon;
};

/// Moves `x` downhill and keeps `history`, oldest first, up to date.
LBFGSResult descend(const Objective& objective, Coordinates& x, std::deque<CurvaturePair>& history,
                    const LBFGSOptions& options);

}  // namespace symgrad::detail
