#pragma once

#include <functional>

#include "../../autodiff/graph/body.hpp"

namespace symgrad::detail {

/// A user's function, called once, whose ops can then be built again on any arguments.
/// What it computes from outer values alone is done once, outside, and counts as captured.
class TracedFunction {
 public:
  /// Its arguments have the dtypes and shapes of `models`.
  TracedFunction(const std::function<Output(const Outputs&)>& function, const Outputs& models);

  /// The floats that it captures, for which its result may have derivatives. Numbers in its own code are not among
  /// them.
  const Outputs& parameters() const { return parameters_; }
  /// Throws unless the result has the dtype of `model`, and may have its shape. The message starts with `requirement`.
  void require_result_like(const Output& model, std::string_view requirement) const;
  /// True if its first argument passes only through elementwise ops.
  bool is_elementwise() const;

  Output operator()(const Outputs& arguments) const { return with(parameters_, arguments); }
  /// Builds the function with other values in the place of `parameters()`.
  Output with(const Outputs& parameters, Outputs arguments) const;

 private:
  Closure closure_;
  Outputs parameters_;
  std::vector<std::size_t> places_;  // The index of each parameter among the body's arguments.
};

/// Returns `result`, checked at run time to have the shape of `model`. `requirement` names the check in the error.
Output shaped_like(const Output& result, const Output& model, std::string_view requirement);

}  // namespace symgrad::detail
