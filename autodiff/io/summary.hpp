#pragma once

#include <cstdint>
#include <vector>

namespace symgrad {

/// The elements of a tensor in a few numbers. The first four are over the finite ones, and NaN if there are none.
struct Summary {
  ///@{
  /// Of the finite elements.
  double minimum, maximum, mean;
  ///@}
  /// Euclidean.
  double norm;
  ///@{
  /// How many elements are such.
  std::int64_t zeros = 0, infinities = 0, nans = 0;
  ///@}
  /// The counts of finite elements in equal steps from `minimum` to `maximum`; one count if those are equal.
  std::vector<std::int64_t> histogram = {};
};

}  // namespace symgrad
