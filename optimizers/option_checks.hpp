#pragma once

#include <cmath>

#include "../autodiff/graph/node_data.hpp"
#include "hyperparameter.hpp"

namespace symgrad::detail {

/// Refuses options when they are given, with the name of the field. A value of the graph is not checked.
class OptionChecks {
 public:
  OptionChecks(const char* owner, Location location) : owner_(owner) { set_current_location(location); }

  void finite(const char* field, const Hyperparameter& value) const {
    require(field, value, "finite", [](double) { return true; });
  }
  void not_negative(const char* field, const Hyperparameter& value) const {
    require(field, value, "finite and 0 or more", [](double x) { return x >= 0; });
  }
  void not_positive(const char* field, const Hyperparameter& value) const {
    require(field, value, "finite and 0 or less", [](double x) { return x <= 0; });
  }
  void positive(const char* field, const Hyperparameter& value) const {
    require(field, value, "finite and above 0", [](double x) { return x > 0; });
  }
  void at_least_one(const char* field, const Hyperparameter& value) const {
    require(field, value, "finite and 1 or more", [](double x) { return x >= 1; });
  }
  void fraction(const char* field, const Hyperparameter& value) const {
    require(field, value, "in [0, 1)", [](double x) { return x >= 0 && x < 1; });
  }
  void share(const char* field, const Hyperparameter& value) const {
    require(field, value, "in [0, 1]", [](double x) { return x >= 0 && x <= 1; });
  }

  template <class Options>
  void like_adam(const Options& options) const {
    not_negative("learning_rate", options.learning_rate);
    fraction("beta1", options.beta1);
    fraction("beta2", options.beta2);
    not_negative("epsilon", options.epsilon);
  }

 private:
  void require(const char* field, const Hyperparameter& value, const char* range, bool (*holds)(double)) const {
    const std::optional<double> number = value.number();
    if (number && !(std::isfinite(*number) && holds(*number)))
      fail("{}: {} must be {}, not {}", owner_, field, range, *number);
  }

  const char* owner_;
};

}  // namespace symgrad::detail
