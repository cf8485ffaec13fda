#pragma once

#include <concepts>
#include <optional>
#include <variant>

#include "../autodiff/graph/output.hpp"

namespace symgrad {

/// A number, or a scalar value of the graph. A schedule is such a value, computed from a step variable.
class Hyperparameter {
 public:
  /// A value that is the same in every step.
  template <Number T>
  Hyperparameter(T number) : value_(static_cast<double>(number)) {}
  /// A placeholder, a variable, a schedule or any other scalar.
  template <std::convertible_to<Output> T>
  Hyperparameter(const T& scalar) : value_(std::in_place_type<Output>, scalar) {}

  /// As a scalar in the graph and dtype of `other`, which may be a variable. For a 16-bit float, it is float32.
  Output like(const Output& other) const;
  /// None if it is a value of the graph.
  std::optional<double> number() const {
    return std::holds_alternative<double>(value_) ? std::optional(std::get<double>(value_)) : std::nullopt;
  }

 private:
  std::variant<double, Output> value_;
};

}  // namespace symgrad
