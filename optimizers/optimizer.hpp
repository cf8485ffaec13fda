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

/// What an optimizer applies.
struct GradientAndVariable {
  /// With the variable's dtype, or float32 if that has 16 bits; and, once it is dense, with its shape.
  Gradient gradient;
  /// What is updated.
  Variable variable;
};

/// Adds the ops of a training step to a graph. Its state is ordinary variables, which a Session must initialize.
///
/// For a float16 or bfloat16 variable, the gradient and all state are float32. Its steps are taken on a copy in the
/// slot "master", and the variable is that copy, rounded. Where it has been written to another value, it replaces the
/// copy.
class Optimizer {
 public:
  ///@{
  /// It can be moved, with its slots, but not copied.
  Optimizer(Optimizer&&) noexcept;
  Optimizer& operator=(Optimizer&&) noexcept;
  ///@}
  virtual ~Optimizer();

  /// One step on the trainable variables that `loss` depends on.
  [[nodiscard]] Operation minimize(Input loss);
  /// One step on those of `variables` that it depends on.
  [[nodiscard]] Operation minimize(Input loss, const std::vector<Variable>& variables);

  /// The first half of `minimize`: the gradients of the trainable variables that `loss` depends on.
  std::vector<GradientAndVariable> compute_gradients(Input loss);
  /// The same for `variables`. One that `loss` does not depend on is left out, or is an error if the options say so.
  std::vector<GradientAndVariable> compute_gradients(Input loss, const std::vector<Variable>& variables,
                                                     const GradientOptions& options = {});
  /// The second half. It creates the slots that do not exist yet.
  [[nodiscard]] Operation apply_gradients(const std::vector<GradientAndVariable>& gradients,
                                          Location = Location::here());

  /// The slots and other state that this object has created, sorted by name as TensorFlow sorts them.
  std::vector<Variable> variables() const;
  /// None if there is no such slot.
  std::optional<Variable> get_slot(const Variable& variable, std::string_view slot) const;
  /// Sorted.
  std::vector<std::string> get_slot_names() const;
  /// That of the training op, and the last part of the names of the slots.
  const std::string& name() const { return name_; }

 protected:
  /// `name` names the training op and the slots.
  explicit Optimizer(std::string name, Location = Location::here());

  /// Builds the writes for one variable.
  virtual Operation update(const Variable& variable, const Gradient& gradient) = 0;

  /// State with the shape of `variable`, named "<variable>/<optimizer>", and made on first use.
  Variable slot(const Variable& variable, std::string_view slot, double initial = 0);
  /// State of `variable` with another dtype or shape. It starts as `initial`, is named "<variable>/<optimizer>_<slot>",
  /// and is made on first use.
  Variable shaped_slot(const Variable& variable, std::string_view slot, DType dtype, const Shape& shape,
                       double initial = 0);
  /// One scalar for all variables, made on first use with the dtype of `like`, or float32 if that has 16 bits.
  Variable state(const Variable& like, std::string_view name, double initial = 0);
  /// `base` to the power of the step, counted from 1, in the dtype of such a state. It is kept in the state `name`,
  /// which is multiplied by `base` once in each step.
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
  Output advancing(const Variable& power, std::string_view name, double base);

  std::string name_;
  std::map<std::string, std::unordered_map<Variable, Variable>, std::less<>> slots_;
  std::multimap<std::string, Variable, std::less<>> states_;  // One for each graph.
  std::map<std::string, double, std::less<>> bases_;          // Of the powers.
  std::string outer_scope_;                                   // From here on, for the step being built.
  std::unordered_map<Variable, Operation> advances_;
  std::optional<Variable> widest_;    // Its dtype is precise enough for the powers of all.
  std::optional<Operation> applied_;  // What `apply` has built for the current variable.
};

/// `optimizer.variables()`.
std::vector<Variable> get_optimizer_variables(const Optimizer& optimizer);

}  // namespace symgrad
