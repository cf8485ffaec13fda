// `&&`, `||` and `!` for bool values of a graph. They are templates, so that a program's own are chosen over them.
#pragma once

#include <concepts>

#include "elementwise.hpp"

namespace symgrad {
namespace detail {

/// Narrower than Input, so that a class which converts both to Output and to bool keeps the built-in operators.
struct LogicOperand {
  template <class T>
    requires std::same_as<T, Output> || std::same_as<T, Variable> || std::same_as<T, bool>
  LogicOperand(const T& value, Location location = Location::here()) : input(value, location) {}

  Input input;
};

}  // namespace detail

///@{
/// `logical_and`, `logical_or` and `logical_not` of Outputs, Variables and C++ bools. Both operands are computed.
template <int = 0>
Output operator&&(detail::LogicOperand x, detail::LogicOperand y) {
  return logical_and(x.input, y.input);
}
template <int = 0>
Output operator||(detail::LogicOperand x, detail::LogicOperand y) {
  return logical_or(x.input, y.input);
}
template <int = 0>
Output operator!(detail::LogicOperand x) {
  return logical_not(x.input);
}
///@}

}  // namespace symgrad
