#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "../autodiff/graph/graph.hpp"
#include "../gradients/gradients.hpp"
#include "hyperparameter.hpp"

namespace symgrad {

namespace detail {
struct OptimizerAccess;
}

/// A gradient, and the variable that an optimizer updates with it.
struct GradientAndVariable {
  /// The gradient has the variable's dtype, or float32 if that has 16 bits. Made dense, it has the variable's shape.
  Gradient gradient;
  /// The variable to update.
  Variable variable;
};

/// Adds the ops of a training step to a graph. Its state is ordinary variables, which a Session must initialize.
///
/// For a float16 or bfloat16 variable, the gradient and all state are float32. Its steps are taken on a copy in the
/// slot "master", and the variable is that copy, rounded. An element of the variable that has been overwritten replaces
/// the copy's in the next step.
class Optimizer {
 public:
  ///@{
  /// It can be moved, with its slots, but not copied.
  Optimizer(Optimizer&&) noexcept;
  Optimizer& operator=(Optimizer&&) noexcept;
  ///@}
  virtual ~Optimizer();

  /// Builds one step on the trainable variables that `loss` depends on.
  [[nodiscard]] Operation minimize(Input loss);
  /// Builds one step on those of `variables` that `loss` depends on.
  [[nodiscard]] Operation minimize(Input loss, const std::vector<Variable>& variables);

  /// Builds the gradients of the trainable variables that `loss` depends on: the first half of `minimize`.
  std::vector<GradientAndVariable> compute_gradients(Input loss);
  /// Builds the gradients of `variables`. One that `loss` does not depend on is left out, or is an error if the options
  /// say so.
  std::vector<GradientAndVariable> compute_gradients(Input loss, const std::vector<Variable>& variables,
                                                     const GradientOptions& options = {});
  /// Builds the update from these gradients: the second half of `minimize`. It creates the slots that do not exist yet.
  [[nodiscard]] Operation apply_gradients(const std::vector<GradientAndVariable>& gradients,
                                          Location = Location::here());

  /// Returns the slots and other state that this object has created, sorted by name as TensorFlow sorts them.
  std::vector<Variable> variables() const;
  /// Returns a slot of `variable`, such as "m", or none if there is no such slot.
  std::optional<Variable> get_slot(const Variable& variable, std::string_view slot) const;
  /// Returns the names of the slots, sorted.
  std::vector<std::string> get_slot_names() const;
  /// Returns the name of the training op, which is also the last part of the names of the slots.
  const std::string& name() const { return name_; }

 protected:
  /// Makes an optimizer. `name` names the training op and the slots.
  explicit Optimizer(std::string name, Location = Location::here());

  /// Builds the writes for one variable.
  virtual Operation update(const Variable& variable, const Gradient& gradient) = 0;

  /// Returns a slot with the shape of `variable`. It is named "<variable>/<optimizer>", and is made on first use.
  Variable slot(const Variable& variable, std::string_view slot, double initial = 0);
  /// Returns a slot of `variable` with another dtype or shape. It starts as `initial`, is named
  /// "<variable>/<optimizer>_<slot>", and is made on first use.
  Variable shaped_slot(const Variable& variable, std::string_view slot, DType dtype, const Shape& shape,
                       double initial = 0);
  /// Returns a scalar of state that all variables share. It is made on first use with the dtype of `like`, or float32
  /// if that has 16 bits.
  Variable state(const Variable& like, std::string_view name, double initial = 0);
  /// Returns `base` to the power of the step, counted from 1, as for Adam's bias correction. It is kept in `state(like,
  /// name)`, which is multiplied by `base` once in each step.
  Output power_of_step(const Variable& like, std::string_view name, double base);

  /// Gives `x` and `slots` their new values from their old ones and `g`, with elementwise ops and outer scalars.
  using Formula = std::function<void(Output& x, Outputs& slots, const Output& g)>;
  /// Applies a formula in place, in one pass. A sparse gradient gives the result of the dense one, without ever being
  /// built; or, if `lazy`, leaves the rows that it does not name as they are, in the slots too. For a 16-bit variable,
  /// `x` is its master copy.
  Operation apply(const Variable& variable, const std::vector<Variable>& slots, const Gradient& gradient, bool lazy,
                  const Formula& formula);

 private:
  friend struct detail::OptimizerAccess;

  Variable master(const Variable& variable);
  Output advanced_each_step(const Variable& power, std::string_view name, double base);

  std::string name_;
  std::map<std::string, std::unordered_map<Variable, Variable>, std::less<>> slots_;
  std::multimap<std::string, Variable, std::less<>> states_;  // One for each graph.
  std::map<std::string, double, std::less<>> bases_;          // The base of each power, by name.
  std::string outer_scope_;                                   // This and the rest describe the step being built.
  std::unordered_map<Variable, Operation> advances_;
  std::optional<Variable> widest_;    // Its dtype is precise enough for the powers of all.
  std::optional<Operation> applied_;  // What `apply` has built for the current variable.
};

/// Returns `optimizer.variables()`.
std::vector<Variable> get_optimizer_variables(const Optimizer& optimizer);

}  // namespace symgrad
