#pragma once

#include <optional>

namespace symgrad {

/// What an optimizer is about to do to a variable, worked out from its formula. See docs/checkpoints.md.
struct NextStep {
  /// The norm of the step over that of the variable. Without a batch the gradient counts as zero, so only momentum and
  /// weight decay contribute; it is empty if the optimizer has neither.
  std::optional<double> relative = {};
  /// The change in an element per unit of a small gradient, including what momentum adds in later steps. It is the
  /// harmonic mean over the elements that have had a gradient, and empty if steps follow only the gradient's sign.
  /// For Muon and Adafactor it is per unit of their normalised direction.
  std::optional<double> effective_rate = {};
};

}  // namespace symgrad
