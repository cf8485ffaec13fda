#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Options of GradientAccumulator.
struct GradientAccumulatorOptions {
  /// The batch's weight in the mean, such as its size if the batches differ. A batch of weight 0 adds nothing, not
  /// even a NaN.
  Hyperparameter weight = 1;
  /// The last part of the names of the slots.
  std::string name = "Accumulator";
};

/// Adds up the gradients of several batches, for one step on their mean. Sparse gradients stay sparse.
/// For a 16-bit variable, the sum and the mean are float32.
///
/// Run `add()` for each batch, and then the operation `optimizer.apply_gradients(accumulator.take())`. As a run reads
/// what was there before it, one that does both counts its own batch towards the next step.
class GradientAccumulator {
 public:
  /// Makes a sum for each variable, which a Session must initialize.
  explicit GradientAccumulator(const std::vector<GradientAndVariable>& gradients,
                               const GradientAccumulatorOptions& options = {}, Location = Location::here());

  /// Returns the operation that adds a run's gradients to the sums.
  [[nodiscard]] Operation add() const { return *add_; }
  /// Returns the means of what has been added. A run that uses them empties the sums, and is an error if they are
  /// empty.
  const std::vector<GradientAndVariable>& take() const { return means_; }

  /// Returns the sum for `variable`, or none if it has none.
  std::optional<Variable> sum(const Variable& variable) const;
  /// Returns the total weight of the batches in the sums: by default, their number.
  Variable weight() const { return weight_; }
  /// Returns all its state, sorted by name.
  std::vector<Variable> variables() const { return variables_; }

 private:
  std::optional<Operation> add_;
  std::vector<GradientAndVariable> means_;
  std::unordered_map<Variable, Variable> sums_;
  Variable weight_;
  std::vector<Variable> variables_;
};

}  // namespace symgrad
