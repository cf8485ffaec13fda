#include "rules.hpp"

namespace symgrad::detail {
namespace {

// If the vectors are not computed, their outputs are empty and so not batched.
StepRule batch_decomposition(const char* computes_vectors) {
  return [=](BatchStep& s) {
    s.apply(s.all_batched());
    if (s.attr<bool>(computes_vectors)) return;
    for (std::size_t slot = 1; slot < s.results.size(); ++slot) s.results[slot].is_batched = false;
  };
}

// The rule of an op whose batch axes broadcast, and whose inputs are matrices but for those in `vectors`. Shared inputs
// stay shared, except input `linear`, which is always batched so that the result is.
StepRule batch_broadcasting(int linear, const std::vector<int>& vectors = {}) {
  return [=](BatchStep& s) {
    Outputs operands;
    for (int i = 0; i < s.node.input_count(); ++i) {
      const int rank = s.node.outputs[0].shape.size() - static_cast<int>(std::ranges::count(vectors, i));
      operands.push_back(i == linear ? with_row_rank(s.batched(i), rank) : s.aligned(i, rank));
    }
    s.apply(operands);
  };
}

}  // namespace

void add_spectral_batching(BatchingRegistry& registry) {
  add_rule(registry, {"SelfAdjointEigV2"}, batch_decomposition("compute_v"));
  add_rule(registry, {"Svd"}, batch_decomposition("compute_uv"));
  add_rule(registry, {"SpectralGrad"}, batch_broadcasting(4, {1, 4}));
  add_rule(registry, {"PseudoInverseProduct", "BroadcastMatrixSolveLs"}, batch_broadcasting(1));
  add_rule(registry, {"MatrixSolveLs", "MatrixDiagV3", "MatrixSetDiagV3"}, batch_expansion);
  for (const char* op : {"MatrixExponential", "MatrixExponentialDerivative", "PseudoInverse"})
    registry.add(op, batch_leading_axes);
}

}  // namespace symgrad::detail
