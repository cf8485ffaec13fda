#pragma once

#include <functional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// The result of one step of a `scan`, or of the whole loop. The loop gives the last carry, and the `ys` of all steps
/// stacked along a new axis 0.
struct ScanResult {
  /// What goes on to the next step.
  Outputs carry;
  /// What is collected from each step.
  Outputs ys;
};

/// A loop over axis 0 of `xs`, which carries values from step to step. It can be differentiated to any order.
///
/// `body` is called once, to build one step from the carry and one slice of each of `xs`. It may use outer values and
/// read variables, but not write them. Each carry keeps its dtype and shape.
ScanResult scan(const std::function<ScanResult(const Outputs& carry, const Outputs& x)>& body, const Inputs& initial,
                const Inputs& xs);

namespace detail {
ScanResult scan_over_steps(const std::function<ScanResult(const Outputs& carry, const Output& step)>& body,
                           const Inputs& initial, const Input& steps);
}  // namespace detail

/// Runs a `scan` of a given number of steps, which is an integer scalar. In place of slices, `body` gets the number of
/// the step, an int64 scalar that counts from 0.
template <int = 0>
ScanResult scan_steps(const std::function<ScanResult(const Outputs& carry, const Output& step)>& body,
                      const Inputs& initial, Input steps) {
  return detail::scan_over_steps(body, initial, steps);
}

}  // namespace symgrad
