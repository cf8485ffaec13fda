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

/// In [0, 1).
Output random_uniform(const Graph& graph, const ShapeInput& shape, DType dtype = DType::float32,
                      Location = Location::here());
/// With mean 0 and standard deviation 1.
Output random_normal(const Graph& graph, const ShapeInput& shape, DType dtype = DType::float32,
                     Location = Location::here());
/// As `random_normal`, but values outside (-2, 2) are drawn again.
Output truncated_normal(const Graph& graph, const ShapeInput& shape, DType dtype = DType::float32,
                        Location = Location::here());

// The next functions are templates for the reason that rearrange.hpp gives.

/// With mean 1. Divide by a rate for any other.
template <int = 0>
Output random_exponential(const Graph& graph, const ShapeInput& shape, DType dtype = DType::float32,
                          Location location = Location::here()) {
  return detail::drawn_exponentials(graph, shape, dtype, location);
}

/// For each element of `alpha`, a draw from the gamma distribution with that shape parameter and a scale of 1.
/// A draw that would underflow, as all do for an `alpha` of 0, is the least normal number, so its logarithm is finite.
/// A negative `alpha` or a NaN gives NaN. The gradient for `alpha` is that of the draw at a fixed quantile.
template <int = 0>
Output random_gamma(Input alpha) {
  return detail::drawn_gammas(alpha.output());
}
/// The same, with `alpha` broadcast to `shape`. If it is a C++ number, the result has the given `dtype`.
template <int = 0>
Output random_gamma(const Graph& graph, const ShapeInput& shape, Input alpha, DType dtype = DType::float32) {
  return detail::drawn_gammas(broadcast_to(alpha.output_in(graph, dtype), shape));
}

/// Each integer in [low, high) with the same probability. The bounds are int32 or int64 scalars, whose dtype the result
/// has; two C++ numbers give int64. A run that draws from an empty range is an error.
template <int = 0>
Output random_integers(const Graph& graph, const ShapeInput& shape, Input low, Input high) {
  return detail::drawn_integers(graph, shape, low, high);
}

/// For each line along the last axis of `logits`, a place in it with the probability that `softmax` gives that, as
/// int64. A logit of -inf is never drawn. A run is an error if a line has no other, or has a NaN or +inf.
template <int = 0>
Output random_categorical(Input logits) {
  return detail::drawn_classes(logits, nullptr);
}
/// `count` such draws for each line, along the last axis.
template <int = 0>
Output random_categorical(Input logits, Input count) {
  return detail::drawn_classes(logits, &count);
}

/// The int64 numbers from 0 up to `count`, in an order of which each is equally likely.
template <int = 0>
Output random_permutation(const Graph& graph, Input count) {
  return detail::drawn_permutation(graph, count);
}
/// The slices of `x` along axis 0, in such an order. Each one's gradient goes back to where it came from.
template <int = 0>
Output random_shuffle(Input x) {
  return detail::shuffled(x);
}

/// Zeroes each element with probability `rate`, a scalar in [0, 1), and scales the others to keep the expected value.
/// Feed a rate of 0 to evaluate a model.
Output dropout(Input x, Input rate);

}  // namespace symgrad
