#pragma once

#include <functional>
#include <string>
#include <vector>

#include "../autodiff/runtime/session.hpp"
#include "registry.hpp"

namespace symgrad {

/// Options of `check_gradient`.
struct GradientCheckOptions {
  /// Derivatives of every order up to this one are checked, each against differences of the one before.
  int order = 1;
  /// An entry passes if it is within this of the numeric value, times the larger of 1 and that value's size.
  double tolerance = 1e-6;
  /// The step of the central differences, relative to the larger of 1 and the element.
  double step = 1e-5;
  /// An input with more elements than this is checked at that many random ones.
  int max_entries = 64;
  /// Seeds the choice of those elements, and the random weights that make the result a scalar.
  std::uint64_t seed = 0;
  /// Build the function on placeholders whose extents are all `any`.
  bool unknown_extents = false;
  /// The gradient rules. By default, the standard ones.
  const GradientRegistry* registry = nullptr;
  /// The options of the Session that evaluates the function.
  SessionOptions session = {};
};

/// What `check_gradient` found.
struct GradientReport {
  /// True if every entry is within the tolerance.
  bool passed = true;
  /// The largest error, in the measure that `tolerance` limits.
  double worst_error = 0;
  /// The order, input and index of that entry, with its symbolic and numeric values.
  std::string worst_entry;
};

/// Compares the gradients of `function` with finite differences, at `point`.
///
/// `function` is called once, with a placeholder for each tensor. Floats must be float64; inputs of other dtypes are
/// not varied. Keep the point away from kinks. Random ops give the same values in every evaluation.
GradientReport check_gradient(const std::function<Output(const Outputs&)>& function, const std::vector<Tensor>& point,
                              const GradientCheckOptions& options = {}, Location = Location::here());

}  // namespace symgrad
