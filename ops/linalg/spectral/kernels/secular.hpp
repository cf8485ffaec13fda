#pragma once

#include "team.hpp"

namespace symgrad::detail::spectral {

/// The eigenproblem of D + z zᵀ, or of D² + z zᵀ. The elements of D are distinct, and none of z is negligible.
struct SecularProblem {
  const double* d;
  const double* z;
  const int64_t* ascending;  // The indices that sort `d`.
  int64_t order;
  bool is_squared;
};

/// The workspace, in doubles, that `solve_secular` needs.
inline int64_t secular_memory(int64_t order) { return 2 * (Team::most_parts * order + Memory::padding); }

/// `values[i]` becomes the eigenvalue, or its square root, that lies next above `d[i]`. Column i of `vectors` becomes
/// its vector, scaled so that its dot product with z is -1.
void solve_secular(const SecularProblem& problem, double* values, const Matrix& vectors, const Team& team,
                   Memory memory);

}  // namespace symgrad::detail::spectral
