// Random values. Each op gives new ones in every run and every step of a loop. They follow from the graph's seed, the
// order in which random ops were built, and how many runs have drawn random values; never from the threads.
#pragma once

#include "../../autodiff/graph/graph.hpp"
#include "../array/shape.hpp"

namespace symgrad {
namespace detail {

Output drawn_exponentials(const Graph& graph, const ShapeInput& shape, DType dtype, Location location);
Output drawn_gammas(const Output& alpha);
Output drawn_integers(const Graph& graph, const ShapeInput& shape, const Input& low, const Input& high);
Output drawn_classes(const Input& logits, const Input* count);
Output drawn_permutation(const Graph& graph, const Input& count);
Output shuffled(const Input& x);

}  // namespace detail

/// Draws uniformly from [0, 1).
Output random_uniform(const Graph& graph, const ShapeInput& shape, DType dtype = DType::float32,
                      Location = Location::here());
/// Draws from the normal distribution with mean 0 and standard deviation 1.
Output random_normal(const Graph& graph, const ShapeInput& shape, DType dtype = DType::float32,
                     Location = Location::here());
/// Draws as `random_normal` does, but values outside (-2, 2) are drawn again.
Output truncated_normal(const Graph& graph, const ShapeInput& shape, DType dtype = DType::float32,
                        Location = Location::here());

// The next functions are templates so that a program's own functions of the same names win (see
// ops/array/rearrange.hpp).

/// Draws from the exponential distribution with mean 1. Divide by a rate for any other.
template <int = 0>
Output random_exponential(const Graph& graph, const ShapeInput& shape, DType dtype = DType::float32,
                          Location location = Location::here()) {
  return detail::drawn_exponentials(graph, shape, dtype, location);
}

/// Draws from the gamma distribution with a scale of 1, once for each shape parameter in `alpha`. A draw that would
/// underflow, as all do for an `alpha` of 0, is the least normal number, so its logarithm is finite. A negative `alpha`
/// or a NaN gives NaN. The gradient for `alpha` is that of the draw at a fixed quantile.
template <int = 0>
Output random_gamma(Input alpha) {
  return detail::drawn_gammas(alpha.output());
}
/// Draws from the gamma distribution, with `alpha` broadcast to `shape`. If `alpha` is a C++ number, the result has the
/// given `dtype`.
template <int = 0>
Output random_gamma(const Graph& graph, const ShapeInput& shape, Input alpha, DType dtype = DType::float32) {
  return detail::drawn_gammas(broadcast_to(alpha.output_in(graph, dtype), shape));
}

/// Draws integers uniformly from [low, high). The bounds are int32 or int64 scalars, whose dtype the result has; two
/// C++ numbers give int64. A run that draws from an empty range is an error.
template <int = 0>
Output random_integers(const Graph& graph, const ShapeInput& shape, Input low, Input high) {
  return detail::drawn_integers(graph, shape, low, high);
}

/// Draws an int64 class for each row of `logits`, along the last axis, with the probabilities of `softmax`. A logit of
/// -inf is never drawn. A row of only -inf, or with a NaN or +inf, fails the run.
template <int = 0>
Output random_categorical(Input logits) {
  return detail::drawn_classes(logits, nullptr);
}
/// Draws `count` classes for each row of `logits`. They lie along the last axis of the result.
template <int = 0>
Output random_categorical(Input logits, Input count) {
  return detail::drawn_classes(logits, &count);
}

/// Draws a uniformly random permutation of the int64 numbers in [0, count).
template <int = 0>
Output random_permutation(const Graph& graph, Input count) {
  return detail::drawn_permutation(graph, count);
}
/// Shuffles the slices of `x` along axis 0. Each one's gradient goes back to where it came from.
template <int = 0>
Output random_shuffle(Input x) {
  return detail::shuffled(x);
}

/// Zeroes each element with probability `rate`, a scalar in [0, 1), and scales the others to keep the expected value.
/// Feed a rate of 0 to evaluate a model.
Output dropout(Input x, Input rate);

}  // namespace symgrad
