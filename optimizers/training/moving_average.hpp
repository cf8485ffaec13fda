#pragma once

#include <optional>
#include <unordered_map>

#include "../../autodiff/graph/graph.hpp"
#include "../hyperparameter.hpp"

namespace symgrad {

/// Options of MovingAverage.
struct MovingAverageOptions {
  /// The weight of the old average in each update.
  Hyperparameter decay = 0.999;
  /// Caps the decay at (1 + n) / (10 + n) after n updates, so that the first values fade quickly.
  bool warm_up = false;
  /// The last part of the names of the slots.
  std::string name = "MovingAverage";
};

/// Exponential moving averages of variables, which often make a better model than the last values.
///
/// An average starts as its variable does. The first update copies the variable, and each later one does
/// `average = decay average + (1 - decay) variable`. An update visits all rows of a table.
/// The average of a 16-bit variable is float32, and `swap` keeps it whole in the slot "master" while it is in use.
class MovingAverage {
 public:
  /// Makes an average for each variable, which a Session must initialize.
  explicit MovingAverage(const std::vector<Variable>& variables, MovingAverageOptions options = {},
                         Location = Location::here());

  /// Builds an update of the averages from the variables as they are before the run.
  [[nodiscard]] Operation update(Location = Location::here()) const;
  /// Builds an operation that runs `train`, and updates the averages from the variables as it leaves them. This costs a
  /// copy of those that it writes, and of their slots; running `update()` afterwards does not.
  [[nodiscard]] Operation update_after(const Operation& train, Location = Location::here()) const;
  /// Exchanges the variables with their averages. Run it to evaluate the averaged model, and again to go on training.
  [[nodiscard]] Operation swap(Location = Location::here()) const;

  /// Returns the average of `variable`, or none if it has none.
  std::optional<Variable> average(const Variable& variable) const;
  /// Returns the averages, the master copies and the count of updates, sorted by name.
  std::vector<Variable> variables() const;

 private:
  Operation accumulate(const Outputs& values, std::vector<Operation> writes) const;

  MovingAverageOptions options_;
  std::vector<Variable> sources_;
  std::unordered_map<Variable, Variable> averages_, masters_;
  Variable updates_;
};

}  // namespace symgrad
