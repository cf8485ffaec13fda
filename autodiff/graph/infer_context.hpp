#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "../tensor/format.hpp"
#include "attr.hpp"
#include "extent.hpp"

namespace symgrad {

namespace detail {

/// An input as a shape rule sees it. `data` is null unless its elements are known.
struct Operand {
  const ValueType* type;
  const std::byte* data;
};

/// What a node's shapes were found to depend on. The masks have one bit for each of the first 64 inputs.
struct ShapeDependence {
  std::uint64_t through_ints = 0;
  std::uint64_t through_data = 0;
  bool is_dynamic = false;  // Only running the graph can supply some of those values.
  bool broadcasts = false;  // The rule declared the op elementwise, by calling `broadcast_inputs`.
};

/// Throws InvalidArgument with the node, its line and, if there are any, its operands.
[[noreturn]] void throw_for_node(const NodeData& node, std::string_view cause, std::span<const Operand> operands = {});

}  // namespace detail

/// The elements of a small int32 or int64 tensor, such as a shape or a list of axes.
class Ints {
 public:
  /// \private
  Ints(detail::Operand operand, int size, Extent unknown) : operand_(operand), size_(size), unknown_(unknown) {}

  /// How many elements there are.
  int size() const { return size_; }
  /// An element that only the run can tell is a symbol.
  Extent operator[](int i) const {
    if (operand_.data != nullptr) {
      if (operand_.type->dtype == DType::int32) return reinterpret_cast<const std::int32_t*>(operand_.data)[i];
      return std::max(reinterpret_cast<const std::int64_t*>(operand_.data)[i], -(std::int64_t{1} << 62));
    }
    const std::vector<Extent>& values = operand_.type->values;
    return values.empty() || values[i].is_opaque() ? floor_div(unknown_, i + 2) : values[i];
  }

 private:
  detail::Operand operand_;
  int size_;
  Extent unknown_;  // A symbol from which each unknown element derives its own.
};

/// What all the contexts of an OpDef have in common.
class NodeContext {
 public:
  /// \private
  explicit NodeContext(const detail::NodeData& node) : node_(&node) {}

  /// The node's attr, or its default.
  template <class T>
  decltype(auto) attr(std::string_view name) const {
    return detail::get_attr<T>(*node_, name);
  }
  /// \private
  const detail::NodeData& node_data() const { return *node_; }

 private:
  const detail::NodeData* node_;
};

/// What a shape rule gets. A rule runs when its node is built, with symbols for the extents that are unknown then, and
/// again with plain numbers whenever a run brings new ones. So it holds all of the op's checks on shapes.
class InferContext : public NodeContext {
 public:
  /// \private
  InferContext(const detail::NodeData& node, std::span<const detail::Operand> inputs,
               std::span<detail::ValueType> outputs)
      : NodeContext(node), inputs_(inputs), outputs_(outputs) {}

  ///@{
  /// How many inputs and outputs the node has.
  int inputs() const { return static_cast<int>(inputs_.size()); }
  int outputs() const { return static_cast<int>(outputs_.size()); }
  ///@}
  /// \private
  const detail::ValueType& type(int input) const { return *inputs_[input].type; }
  ///@{
  /// What is known about an input.
  DType dtype(int input) const { return type(input).dtype; }
  const Extents& shape(int input) const { return type(input).shape; }
  int rank(int input) const { return shape(input).size(); }
  ///@}

  /// The elements of an integer input that shapes depend on. Their number must be known. The kernel must not read such
  /// an input itself, since it may never be computed; `PrepareContext::ints` has the values.
  Ints ints(int input);
  /// As `ints`, for a scalar.
  Extent scalar(int input);
  /// \private
  /// As `ints`, for values that settle the rank or the order of axes, and so must be known when the node is built.
  detail::Dims fixed_ints(int input);
  /// As `ints`, for a vector of extents, none of which may be negative.
  Extents extents(int input);
  /// The elements of any input that shapes depend on, row-major, or null before the run. Then use `Extent::symbol()`.
  const std::byte* data(int input);

  /// Sets an output's shape. Its dtype comes from the signature.
  void set(int output, const Extents& shape) { outputs_[output].shape = shape; }
  /// \private
  /// For an output that is a small int32 or int64 tensor, tells its elements, in order, after its shape has been set.
  /// `element(i)` may return `Extent::opaque()`. Does nothing for any other output.
  template <class Function>
  void set_values(int output, const Function& element) {
    detail::ValueType& type = outputs_[output];
    const Extent count = product(type.shape);
    if (!detail::is_index(type.dtype) || !count.is_known() || count.value() > detail::ValueType::most_values) return;
    for (int i = 0; i < count.value(); ++i) type.values.push_back(narrow(element(i), type.dtype));
  }
  /// \private
  /// Element `i` of an input, for passing on to `set_values`; opaque if it is not known.
  Extent known_value(int input, std::int64_t i) const {
    return type(input).values.empty() ? Extent::opaque() : type(input).values[i];
  }
  /// \private
  bool has_known_values(int input) const { return !type(input).values.empty(); }

  /// Requires two extents to be equal, and returns the better known. `what` names them in the error.
  Extent same(Extent a, Extent b, std::string_view what) const;
  /// Requires two shapes to be equal, and returns the better known extents.
  Extents same(const Extents& a, const Extents& b, std::string_view what) const;
  /// The shape to which two shapes broadcast, by NumPy's rule.
  Extents broadcast(const Extents& a, const Extents& b) const;
  /// Requires that `from` can be repeated to make `to`.
  void require_broadcast(const Extents& from, const Extents& to) const;
  ///@{
  /// Fails unless the input has that rank, or at least that rank.
  void require_rank(int input, int rank) const;
  void require_rank_at_least(int input, int rank) const;
  ///@}
  /// Checks an axis of a value of that rank, and counts a negative one from the end.
  int axis(std::int64_t axis, int rank) const;

  /// Throws InvalidArgument with the op, the node, the user's line and the inputs.
  template <class... Arguments>
  [[noreturn]] void fail(fmt::format_string<Arguments...> cause, Arguments&&... arguments) const {
    detail::throw_for_node(node_data(), fmt::format(cause, std::forward<Arguments>(arguments)...), inputs_);
  }

  /// \private
  const detail::ShapeDependence& dependence() const { return dependence_; }
  /// \private
  detail::Operand operand(int input) const { return inputs_[input]; }

 private:
  friend void broadcast_inputs(InferContext& c);
  static Extent narrow(Extent value, DType dtype);
  std::string_view input_name(int input) const;

  std::span<const detail::Operand> inputs_;
  std::span<detail::ValueType> outputs_;
  detail::ShapeDependence dependence_;
};

/// The shape rule of an op whose outputs all have the shape of its first input.
void same_as_input(InferContext& c);

/// The shape rule of an elementwise op. Gradients of an op that uses it are summed back to the shape of each input.
void broadcast_inputs(InferContext& c);

}  // namespace symgrad
