#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "../array/shape.hpp"

namespace symgrad {

/// A list of axes; negative ones count from the end. There is no constructor from one int, which would make
/// `reduce_sum(x, {0, 1})` mean axis 0 with `keep_dims`.
class Axes {
 public:
  /// All axes.
  Axes() = default;
  ///@{
  /// These axes. An empty vector names none, so nothing is reduced.
  Axes(std::initializer_list<int> axes) : axes_(axes) {}
  Axes(const std::vector<int>& axes) : axes_(axes) {}
  ///@}

  /// \private
  /// The list, for a value of that rank.
  std::vector<int> for_rank(int rank) const;

 private:
  std::optional<std::vector<int>> axes_;
};

/// Options of the reductions, as in `reduce_sum(x, {.axes = {1}})`.
struct ReduceOptions {
  /// By default, all.
  Axes axes = {};
  /// Leave each reduced axis in the result, with extent 1.
  bool keep_dims = false;
};

/// The sum along the axes. Floats are added pairwise, so a float32 sum of 10^8 terms stays accurate to about 1e-6.
Output reduce_sum(Input x, const ReduceOptions& options = {});
/// The mean along the axes. That of no floats is NaN. That of integers is rounded towards zero, and is 0 if there are
/// none.
Output reduce_mean(Input x, const ReduceOptions& options = {});
/// The product along the axes. Its gradient does not divide, so it is right where factors are 0.
Output reduce_prod(Input x, const ReduceOptions& options = {});
///@{
/// The largest or smallest element along the axes, or NaN if any is NaN. Elements that tie share the gradient equally.
Output reduce_max(Input x, const ReduceOptions& options = {});
Output reduce_min(Input x, const ReduceOptions& options = {});
///@}
/// True where all bools along the axes are true, or if there are none.
Output reduce_all(Input x, const ReduceOptions& options = {});
/// True where any bool along the axes is true.
Output reduce_any(Input x, const ReduceOptions& options = {});
/// `log(reduce_sum(exp(x)))`, without overflow. An element of -inf counts as a term of 0. In float64, the error
/// of a result near 0 is about 1e-16, however small that result is.
Output reduce_logsumexp(Input x, const ReduceOptions& options = {});

/// Options of `norm`.
struct NormOptions {
  ///@{
  /// As in `ReduceOptions`.
  Axes axes = {};
  bool keep_dims = false;
  ///@}
  /// Any positive number, or infinity for the largest magnitude.
  double order = 2;
};

/// The norm of the elements along the axes, taken as one vector. It scales them, so their squares may be too large or
/// too small for a float. The gradient at a vector of zeros is zero.
Output norm(Input x, const NormOptions& options = {});

/// Undoes broadcasting: sums `x` over the axes along which a value of `shape` would have been repeated to match it.
Output sum_to_shape(Input x, const ShapeInput& shape);

}  // namespace symgrad
