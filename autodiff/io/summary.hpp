#pragma once

#include <cstdint>
#include <vector>

namespace symgrad {

/// Statistics of a tensor. The first four are over its finite elements, and NaN if there are none.
struct Summary {
  ///@{
  /// Of the finite elements.
  double minimum, maximum, mean;
  ///@}
  /// The Euclidean norm.
  double norm;
  ///@{
  /// The number of such elements.
  std::int64_t zeros = 0, infinities = 0, nans = 0;
  ///@}
  /// The counts of finite elements in equal bins from `minimum` to `maximum`; one bin if those are equal.
  std::vector<std::int64_t> histogram = {};
};

}  // namespace symgrad
