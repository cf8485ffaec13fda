#pragma once

#include <cmath>

#include "../autodiff/graph/node_data.hpp"
#include "hyperparameter.hpp"

namespace symgrad::detail {

/// Refuses an optimizer's options when it is made, with the name of the field.
class OptionChecks {
 public:
  OptionChecks(const char* optimizer, Location location) : optimizer_(optimizer) { set_current_location(location); }

  /// A value of the graph is not checked.
  void not_negative(const char* field, const Hyperparameter& value) const {
    const double number = value.number().value_or(0);
    require(field, number, number >= 0 && std::isfinite(number), "finite and 0 or more");
  }
  void positive(const char* field, double value) const {
    require(field, value, value > 0 && std::isfinite(value), "finite and above 0");
  }
  void fraction(const char* field, double value) const { require(field, value, value >= 0 && value < 1, "in [0, 1)"); }
  void require(const char* field, double value, bool holds, const char* range) const {
    if (!holds) fail("{}: {} must be {}, not {}", optimizer_, field, range, value);
  }

 private:
  const char* optimizer_;
};

}  // namespace symgrad::detail
