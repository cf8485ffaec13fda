// The parameter types of op functions. They convert from what users have, and note the line of the call.
#pragma once

#include <concepts>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <variant>
#include <vector>

#include "../tensor/literal.hpp"
#include "output.hpp"

namespace symgrad {

namespace detail {
/// Nodes built on this thread from now on carry this line, unless their inputs name another.
void set_current_location(Location location);
Location current_location();
}  // namespace detail

/// An operand: a value of a graph, or a constant that joins the graph of the other operands.
/// A C++ number takes the dtype of the other operands; it is an error if it does not fit. Where they are all
/// numbers, a fraction becomes a float32; `Tensor::scalar<double>(0.1)` is a float64 anywhere.
class Input {
 public:
  // Nearly every call of the library makes one of the first two, so copies of them would add much code.

  /// An Output, a Variable or a Gradient.
  template <std::convertible_to<Output> T>
  [[gnu::noinline]] Input(const T& value, Location location = Location::here()) : Input(location) {
    set(value);
  }
  /// A scalar.
  template <Number T>
  [[gnu::noinline]] Input(T number, Location location = Location::here())
      : Input(Literals{{detail::Literal(number)}, false}, location) {}
  /// A vector of numbers.
  template <Number T>
  Input(std::initializer_list<T> numbers, Location location = Location::here())
      : Input(Literals{std::vector<detail::Literal>(numbers.begin(), numbers.end()), true}, location) {}
  /// A constant, which keeps its dtype.
  Input(const Tensor& constant, Location location = Location::here());
  /// A constant vector, which keeps its dtype.
  template <Element T>
  Input(const std::vector<T>& constant, Location location = Location::here())
      : Input(Tensor::from(constant, {constant.size()}), location) {}
  /// A constant from a container, such as an xtensor array.
  template <TensorLike T>
  Input(const T& constant, Location location = Location::here())
      : Input(AsTensor<T>::convert(constant).owned(), location) {}

  // What makes, copies or destroys the variant is compiled in the library, since it is slow to compile.
  ///@{
  /// A copy keeps the line of the original.
  Input(const Input&);
  Input(Input&&) noexcept;
  Input& operator=(const Input&);
  Input& operator=(Input&&) noexcept;
  ///@}
  ~Input();

  /// The value. It is an error if this is a constant, which belongs to no graph.
  Output output() const;
  /// The value, or the constant added to `graph`. Numbers get `dtype` if one is given.
  Output output_in(const Graph& graph, std::optional<DType> dtype = {}) const;
  /// The value, or the constant added to the graph of `other`. Numbers get the dtype of `other`.
  Output output_like(const Output& other) const;

  /// \private
  /// The constant, which this must be. Numbers get `dtype` if one is given.
  Tensor constant(std::optional<DType> dtype = {}) const;
  /// \private
  /// The value, or null if this is a constant.
  const Output* value() const { return std::get_if<Output>(&value_); }
  /// \private
  /// False for C++ numbers, whose dtype depends on where they are used.
  bool has_dtype() const { return !std::holds_alternative<Literals>(value_); }
  /// For C++ numbers, the dtype that they get where nothing calls for another.
  DType dtype() const;
  /// The line of the call that it was passed to.
  Location location() const { return location_; }

 private:
  struct Literals {
    std::vector<detail::Literal> numbers;
    bool is_list;
  };

  /// Makes `location` current, since the conversion of a value to an Output may build nodes.
  explicit Input(Location location);
  Input(Literals literals, Location location);
  void set(const Output& value);

  std::variant<Output, Tensor, Literals> value_;
  Location location_;
};

/// A list of operands: `{a, b}`, or any range of Outputs, Variables or Gradients.
class Inputs {
 public:
  /// An empty list.
  Inputs() = default;
  ///@{
  /// Values and constants may be mixed.
  Inputs(std::initializer_list<Input> inputs);
  Inputs(std::vector<Input> inputs);
  ///@}
  /// Any range of Outputs, Variables or Gradients.
  template <class Range>
    requires requires(Range& range) {
      { *std::ranges::begin(range) } -> std::convertible_to<Output>;
    }
  Inputs(Range&& range, Location location = Location::here()) {
    for (const auto& value : range) push_back(Input(value, location));
  }

  ///@{
  /// As for a vector.
  int size() const { return static_cast<int>(inputs_.size()); }
  const Input& operator[](int i) const { return inputs_[i]; }
  auto begin() const { return inputs_.begin(); }
  auto end() const { return inputs_.end(); }
  void push_back(Input input);
  ///@}

  /// The graph of the operands. It is an error if they have none, or several.
  Graph graph() const;
  /// The operands as values of that graph.
  Outputs outputs() const;

 private:
  std::vector<Input> inputs_;
};

}  // namespace symgrad
