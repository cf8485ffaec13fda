#pragma once

#include <concepts>
#include <optional>
#include <variant>

#include "../autodiff/graph/output.hpp"

namespace symgrad {

/// A number, or a scalar value of the graph. A schedule is such a value, computed from a step variable.
class Hyperparameter {
 public:
  /// Makes a constant from a number.
  template <Number T>
  Hyperparameter(T number) : value_(static_cast<double>(number)) {}
  /// Wraps a scalar of the graph, such as a placeholder, a variable or a schedule.
  template <std::convertible_to<Output> T>
  Hyperparameter(const T& scalar) : value_(std::in_place_type<Output>, scalar) {}

  /// Returns it as a scalar in the graph and dtype of `other`, which may be a variable. For a 16-bit float, it is
  /// float32.
  Output like(const Output& other) const;
  /// Returns the number, or none if it is a value of the graph.
  std::optional<double> number() const {
    return std::holds_alternative<double>(value_) ? std::optional(std::get<double>(value_)) : std::nullopt;
  }

 private:
  std::variant<double, Output> value_;
};

}  // namespace symgrad
