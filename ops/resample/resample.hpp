// Weighted sums of the slices along one axis. Resizing, and padding from a value's own elements, are made of these.
#pragma once

#include <optional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// Which slices of an axis make up each slice of a result. No gradient flows into these tables.
struct Taps {
  /// The extent of the axis, as an int64 scalar.
  Output length;
  /// int64 indices into the axis: [results, taps] or, without weights, [results]. They are clamped to the axis.
  Output places;
  /// Floats in the shape of `places`. A slice with a weight of 0 is not read.
  std::optional<Output> weights = {};
};

/// `x` with those sums along `axis`. Without weights it may have any dtype.
Output resample(const Output& x, int axis, const Taps& taps);

/// The transpose of `resample`, which is its gradient: each slice of `y` is weighted and added at the indices of its
/// taps.
Output resample_transposed(const Output& y, int axis, const Taps& taps);

}  // namespace symgrad::detail
