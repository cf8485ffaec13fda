#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// The factors of `a = q r`. For `a` of `m` rows and `n` columns, `k` is the lesser of the two.
struct Qr {
  /// `m` by `k`, with orthonormal columns.
  Output q;
  /// `k` by `n`, and upper triangular. Its diagonal has either sign, as in LAPACK.
  Output r;
};

namespace detail {
Qr qr_factors(const Input& a);
}  // namespace detail

/// The thin QR factorisation of each matrix in the last two axes, by Householder reflectors and without pivoting. Any
/// finite matrix has one, but the gradient needs the first `k` columns to be independent.
template <int = 0>
Qr qr(Input a) {
  return detail::qr_factors(a);
}

}  // namespace symgrad
