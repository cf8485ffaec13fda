// What the library's own optimizers may do, beyond what users' may. This header is not installed.
#pragma once

#include "optimizer.hpp"

namespace symgrad::detail {

struct OptimizerAccess {
  /// As `Optimizer::power_of_step`. With `is_own`, the power is a slot, and counts the steps of this variable alone.
  static Output power(Optimizer& optimizer, const Variable& variable, std::string_view name, double base, bool is_own);

  /// The variable's value before the run, as its update formula gets it: for a 16-bit variable, its master copy.
  static Output working_value(Optimizer& optimizer, const Variable& variable);

  /// The base of the power of that name, which must exist.
  static double base_of(const Optimizer& optimizer, std::string_view name) {
    return optimizer.bases_.find(name)->second;
  }
};

}  // namespace symgrad::detail
