#pragma once

#include <limits>

#include "steps.hpp"

namespace symgrad::detail::loops::x86 {

/// The live ranges of the steps' values. A time is an index into `order`.
struct Liveness {
  static constexpr int never = std::numeric_limits<int>::max();

  struct Life {
    int birth = -1;  // Before all steps, for a constant or an argument.
    int death = -1;  // Its last use or, if that is inside a loop that it is defined outside, the end of that loop.
    int next_use = never;
  };

  explicit Liveness(const Steps& steps);

  std::vector<int> order;  // Without the steps that nothing needs.
  std::vector<Life> lives;
  std::vector<std::array<int, 4>> later_uses;  // For each time: when each operand is used next.
  std::vector<int> loop_ends;                  // For each loop, in order.
};

}  // namespace symgrad::detail::loops::x86
