#include "real_matrices.hpp"

#include <algorithm>

#include "../array/shape.hpp"
#include "../linalg/solve.hpp"
#include "tracing.hpp"

namespace symgrad::detail {
namespace {

std::optional<Output> square_matrix(const std::vector<Real>& elements, std::int64_t order) {
  const auto traced = std::ranges::find_if_not(elements, is_constant);
  if (traced == elements.end()) return {};
  return reshape(from_reals(Terms::of(*traced).value().graph(), elements), {order, order});
}

}  // namespace

std::optional<Real> determinant_in_graph(const std::vector<Real>& elements, std::int64_t order) {
  const std::optional<Output> matrix = square_matrix(elements, order);
  if (!matrix) return {};
  return Real(determinant(*matrix));
}

std::optional<std::vector<Real>> inverse_in_graph(const std::vector<Real>& elements, std::int64_t order) {
  const std::optional<Output> matrix = square_matrix(elements, order);
  if (!matrix) return {};
  return to_reals(reshape(inverse(*matrix), {-1}));
}

}  // namespace symgrad::detail
