// Householder reflectors, I - tau v vᵀ. They are for matrices whose largest element is near 1.
#pragma once

#include "team.hpp"

namespace symgrad::detail::spectral {

struct Reflection {
  double tau;
  double beta;  // The first element of the reflected x. Its others are 0.
};

/// Replaces `x` with the v, which starts with 1, that reflects it onto the first axis.
Reflection make_reflector(double* x, int64_t count);

/// Column j of `vectors` holds a v from row j on. The elements above are not read.
struct Reflectors {
  Matrix vectors;
  double* taus;
};

/// The workspace, in doubles, that `apply_reflectors` needs for a `c` of that shape and at most `columns` reflectors.
int64_t reflectors_memory(int64_t rows, int64_t columns);

struct ReflectorOptions {
  /// Use the transpose of the product of the reflectors.
  bool transposes = false;
  /// The result need only be as accurate as this dtype.
  DType needed = DType::float64;
};

/// c = H₀ H₁ ... c.
void apply_reflectors(const Reflectors& h, const Matrix& c, const Team& team, Memory memory,
                      ReflectorOptions options = {});

}  // namespace symgrad::detail::spectral
