// Work on square matrices of Reals that would branch to choose pivots, done by the graph's own ops instead.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "real.hpp"

namespace symgrad::detail {

///@{
/// Builds the determinant or the inverse of a square matrix, whose elements are in row-major or column-major order. The
/// result is empty if all are constants.
std::optional<Real> determinant_in_graph(const std::vector<Real>& elements, std::int64_t order);
std::optional<std::vector<Real>> inverse_in_graph(const std::vector<Real>& elements, std::int64_t order);
///@}

}  // namespace symgrad::detail
