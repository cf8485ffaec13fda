// Work on square matrices of Reals that would branch to choose pivots, done by the graph's own ops instead.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "real.hpp"

namespace symgrad::detail {

///@{
/// For the elements of a matrix of that order, by rows or by columns. They give nothing if all are constants.
std::optional<Real> determinant_in_graph(const std::vector<Real>& elements, std::int64_t order);
std::optional<std::vector<Real>> inverse_in_graph(const std::vector<Real>& elements, std::int64_t order);
///@}

}  // namespace symgrad::detail
