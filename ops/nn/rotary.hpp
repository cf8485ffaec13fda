#pragma once

#include <optional>
#include <vector>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Options of `rotary_embedding`.
struct RotaryOptions {
  /// Pair `i` is rotated by `base^(-2 i / width)` radians for each position. Transformers calls it `rope_theta`.
  double base = 10000;
  /// Pairs neighbouring elements, as GPT-J does. By default element `i` pairs with `i + width / 2`, as in the Llama of
  /// Transformers.
  bool interleaved = false;
  /// How many of the first elements are rotated, which must be even. The others pass through. By default, all are
  /// rotated.
  std::optional<std::int64_t> width = {};
  /// Instead of `base`: the radians by which each pair is rotated for each position, as for a scaled variant.
  std::vector<double> frequencies = {};
  /// The axis of the steps. The default suits [batch, heads, steps, width], and 1 suits [batch, steps, heads, width].
  int axis = -2;
};

namespace detail {

Output rotated_by_position(const Input& x, const Input& positions, const RotaryOptions& options);

}  // namespace detail

/// Rotates pairs of elements along the last axis of `x`, whose extent must be known, by angles in proportion to the
/// position of their step. The product of a query and a key then depends only on how far apart they are.
///
/// `positions` is a scalar for the first step, from which the others count up; or it has one for each step, as [steps]
/// or [batch, steps]. They may be integers or floats. The angles are computed in float64, so they stay accurate at
/// large positions.
template <int = 0>  // So that a program's own function of this name wins.
Output rotary_embedding(Input x, Input positions = {0, Location()}, const RotaryOptions& options = {}) {
  return detail::rotated_by_position(x, positions, options);
}

}  // namespace symgrad
