#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../../autodiff/runtime/session.hpp"
#include "../../gradients/registry.hpp"

namespace symgrad {

/// Options of `LBFGS`.
struct LBFGSOptions {
  /// How many steps it remembers. Each takes twice the memory of the variables.
  int history = 10;
  /// The most steps in one call of `minimize`.
  std::int64_t max_iterations = 10'000;
  /// It stops when no element of the gradient is larger than this.
  double gradient_tolerance = 1e-8;
  /// It stops when a step lowers the loss by no more than this share of it.
  double loss_tolerance = 1e-14;
  ///@{
  /// The two constants of the strong Wolfe conditions, with `0 < sufficient_decrease < curvature < 1`.
  double sufficient_decrease = 1e-4;
  double curvature = 0.9;
  ///@}
  /// The most evaluations of the loss in one line search.
  int max_line_search = 40;
  /// The gradient rules. By default, the standard ones.
  const GradientRegistry* registry = nullptr;
  /// The last part of the names of its state.
  std::string name = "LBFGS";
};

/// Why `LBFGS::minimize` stopped.
enum class LBFGSStop {
  /// The gradient is small enough.
  gradient_tolerance,
  /// The last step gained too little.
  loss_tolerance,
  /// It may not have converged; another call goes on.
  max_iterations,
  /// Not even a step along the gradient lowered the loss: rounding is all that is left, or the gradient is wrong.
  line_search_failed,
  /// The loss or its gradient was inf or NaN at the start.
  not_finite
};

/// Describes the reason for stopping in words.
std::string_view to_string(LBFGSStop stop);

/// What `LBFGS::minimize` reached. The figures are those of the point that the variables now hold.
struct LBFGSResult {
  /// Why it ended.
  LBFGSStop stop = LBFGSStop::max_iterations;
  /// The loss at that point.
  double loss = 0;
  /// The largest size of an element of the gradient.
  double gradient_norm = 0;
  /// The steps that this call took.
  std::int64_t iterations = 0;
  /// How often this call computed the loss and its gradient.
  std::int64_t evaluations = 0;

  /// True if it met one of the two tolerances.
  bool converged() const { return stop == LBFGSStop::gradient_tolerance || stop == LBFGSStop::loss_tolerance; }
};

/// Limited-memory BFGS with a strong Wolfe line search, for a smooth loss on all of its data.
///
/// A step evaluates the loss several times, so it drives a Session rather than adding one op. Its history is ordinary
/// variables, which a Session must initialize and a checkpoint holds, so another `minimize` goes on where one stopped.
class LBFGS {
 public:
  /// Prepares to minimize the scalar `loss` over the trainable variables that it depends on.
  explicit LBFGS(Input loss, const LBFGSOptions& options = {});
  /// Prepares to minimize `loss` over those of `variables` that it depends on.
  LBFGS(Input loss, const std::vector<Variable>& variables, const LBFGSOptions& options);

  /// Moves the variables to the best point found. If it throws, they and the history are as they were.
  /// Random ops give the same values in every evaluation of one call.
  LBFGSResult minimize(Session& session, const std::vector<Feed>& feeds = {}, Location = Location::here()) const;

  /// Returns the slots, and the number of their rows that are in use, sorted by name.
  std::vector<Variable> variables() const;
  /// Returns a slot of `variable`, or none if there is no such slot. "s" has a row for each remembered step of the
  /// variable, oldest first, and "y" for the change of its gradient.
  std::optional<Variable> get_slot(const Variable& variable, std::string_view slot) const;
  /// Returns the names of the slots, sorted.
  std::vector<std::string> get_slot_names() const { return {"s", "y"}; }

 private:
  LBFGSOptions options_;
  Outputs fetches_;  // The gradients, and then the loss.
  std::vector<Variable> varied_, steps_, changes_;
  Variable rows_;
};

/// Returns `optimizer.variables()`.
std::vector<Variable> get_optimizer_variables(const LBFGS& optimizer);

}  // namespace symgrad
