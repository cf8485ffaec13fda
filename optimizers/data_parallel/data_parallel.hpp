#pragma once

#include "../optimizer.hpp"
#include "world.hpp"

namespace symgrad::mpi {

/// Options of DataParallel.
struct DataParallelOptions {
  /// This rank's weight in the mean. If its loss is a mean over a share of the batch, give the share's size, as in
  /// `dim(labels, 0)`; a step then equals one on the whole batch. A rank of weight 0 adds nothing, not even a NaN.
  Hyperparameter weight = 1;
};

/// Trains with any optimizer on the mean of all ranks' gradients. Ranks that start with the same variables, as after
/// `World::broadcast_variables`, keep the same bits in all that the optimizer writes. A step also replaces the moving
/// averages of the batch norms built so far by their mean over the ranks.
///
/// A run that needs that mean is one transaction over all ranks: if it fails on one, all throw and none changes.
class DataParallel {
 public:
  /// Wraps `optimizer`, which keeps its slots and must outlive this object. `world` must outlive the runs.
  DataParallel(const World& world, Optimizer& optimizer, DataParallelOptions options = {}, Location = Location::here());

  ///@{
  /// Builds a step of the optimizer on the mean of all ranks' gradients.
  [[nodiscard]] Operation minimize(Input loss);
  [[nodiscard]] Operation minimize(Input loss, const std::vector<Variable>& variables);
  ///@}

  /// Builds the means of the gradients over all ranks, to clip or accumulate before the optimizer applies them. Dense
  /// gradients travel together, in one exchange for each dtype. Sparse ones travel as rows, and stay sparse.
  std::vector<GradientAndVariable> average(const std::vector<GradientAndVariable>& gradients,
                                           Location = Location::here()) const;

 private:
  const World* world_;
  Optimizer* optimizer_;
  DataParallelOptions options_;
};

}  // namespace symgrad::mpi
