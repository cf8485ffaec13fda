// NumPy's products of vectors. They are templates so that a program's own functions of the same names win (see
// ops/array/rearrange.hpp).
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {
namespace detail {

Output dot_product(const Input& a, const Input& b);
Output outer_product(const Input& a, const Input& b);
Output cross_product(const Input& a, const Input& b);

}  // namespace detail

/// The inner product of two vectors. In general, the sum of products over the last axis of `a` and the last but one of
/// `b`, or its only one; the result has the other axes of `a`, then those of `b`. With a scalar, it is `a * b`.
template <int = 0>
Output dot(Input a, Input b) {
  return detail::dot_product(a, b);
}

/// The outer product: the matrix of each element of `a` times each of `b`. Both are flattened first.
template <int = 0>
Output outer(Input a, Input b) {
  return detail::outer_product(a, b);
}

/// The cross product over the last axis, which must have extent 3. Any axes before it broadcast.
template <int = 0>
Output cross(Input a, Input b) {
  return detail::cross_product(a, b);
}

}  // namespace symgrad
