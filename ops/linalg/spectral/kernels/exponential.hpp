#pragma once

#include "team.hpp"

namespace symgrad::detail::spectral {

/// The coefficients of x⁰ to x⁷ in the numerator of Padé's approximant. Its denominator has them with -x.
inline constexpr double pade[] = {1,          1.0 / 2,     3.0 / 26,     5.0 / 312,
                                  5.0 / 3432, 1.0 / 11440, 1.0 / 308880, 1.0 / 17297280};

/// A square matrix with infinitesimal parts, A + Σ eᵢ Eᵢ + Σ eᵢ eⱼ Eᵢⱼ + ..., where each eᵢ² is 0. A function of it has
/// the function's mixed derivatives as its parts. Bit i of a part's number is set if it has the factor eᵢ.
struct Jet {
  double* data;
  int64_t order;
  int64_t parts;

  int64_t size() const { return order * order * parts; }
  Matrix operator[](int64_t part) const { return {data + part * order * order, order, order}; }
};

/// The workspace, in doubles, that `exponentiate` needs.
inline int64_t exponential_memory(const Jet& shape) { return 5 * shape.size() + 3 * shape.order + 6 * Memory::padding; }

/// Replaces `a` with its exponential. It must not be empty, and its parts with several factors eᵢ must be 0. Returns
/// false if part 0 has an inf or a NaN.
bool exponentiate(const Jet& a, const Team& team, Memory memory);

}  // namespace symgrad::detail::spectral
