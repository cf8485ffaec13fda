// Handles to the parts of a graph. Each is cheap to copy and keeps its graph alive.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "../tensor/shared_state.hpp"
#include "attr.hpp"

namespace symgrad {

class Graph;
class Output;
class Subscript;
struct OpDef;
/// Several values, such as the results of one op.
using Outputs = std::vector<Output>;

namespace detail {
struct GraphData;
struct Handles;
}  // namespace detail

/// One application of an op.
class Node {
 public:
  /// The node that computes `producer`, so that an assignment can be a target.
  Node(const Output& producer);

  /// The graph that it is in.
  Graph graph() const;
  /// Its name, which is unique in its graph.
  const std::string& name() const;
  /// The name of its op, such as "MatMul".
  const std::string& op_type() const;
  /// The definition of its op.
  const OpDef& op() const;
  ///@{
  /// Its inputs and outputs, in the order of the op's signature.
  Outputs inputs() const;
  Outputs outputs() const;
  ///@}
  /// The nodes that run whenever this one does, although it takes no value from them.
  std::vector<Node> control_inputs() const;
  /// The line of the user's call that made it. A gradient node has the line of its forward op.
  Location location() const;

  /// The attr, or its default. An unknown name or a wrong `T` is an error.
  template <class T>
  T attr(std::string_view name) const {
    return detail::get_attr<T>(data(), name);
  }

  /// True for two handles to one node.
  bool operator==(const Node& other) const { return node_ == other.node_; }

 private:
  friend struct detail::Handles;
  Node(std::shared_ptr<detail::GraphData> graph, detail::NodeData* node) : graph_(std::move(graph)), node_(node) {}
  detail::NodeData& data() const;
  detail::SharedState<detail::GraphData> graph_;
  detail::NodeData* node_;
};

/// A node that is run for its effect.
using Operation = Node;

/// A symbolic value: one output of a node.
class Output {
 public:
  /// Empty; using it is an error.
  Output() = default;
  // These are compiled in the library, since inline they would be a large part of any code that builds a graph.
  ///@{
  /// A copy refers to the same value.
  Output(const Output&) noexcept;
  Output(Output&&) noexcept = default;
  Output& operator=(const Output&) noexcept;
  Output& operator=(Output&&) noexcept;
  ///@}
  ~Output();

  /// The graph that it is in.
  Graph graph() const;
  /// The node that computes it.
  Node node() const;
  /// Which of its node's outputs this is.
  int slot() const { return slot_; }
  /// Its name, as "node:slot".
  std::string name() const;
  /// The type of its elements.
  DType dtype() const;
  /// Its shape, with `any` for an extent that only the run can tell.
  Shape shape() const;

  /// This value under `name`, within the current scope. A node that has only an automatic name is renamed.
  Output named(std::string_view name) const;

  ///@{
  /// As `slice`: `x[2]`, `x[i]` for an integer scalar, `x[Slice{1, 3}]`, or `x[{Slice{}, 0}]` for several axes.
  Output operator[](const Subscript& subscript) const;
  Output operator[](std::initializer_list<Subscript> subscripts) const;
  ///@}

  /// It would be misread: use `equal(a, b)`, or compare names.
  bool operator==(const Output&) const = delete;

 private:
  friend struct detail::Handles;
  std::shared_ptr<detail::GraphData> graph_;
  detail::NodeData* node_ = nullptr;
  int slot_ = 0;
};

/// A value that a Session keeps between runs. As an Output, it is the value from before the run.
/// It has a `std::hash`, so it can be the key of a map.
class Variable {
 public:
  /// Empty; using it is an error.
  Variable() = default;

  /// Its value from before the run.
  operator Output() const { return value_; }
  /// The graph that it is in.
  Graph graph() const;
  /// Its name, without ":0".
  const std::string& name() const;
  /// The type of its elements.
  DType dtype() const { return value_.dtype(); }
  /// Its shape, in which every extent is known.
  Shape shape() const { return value_.shape(); }
  /// True if optimizers update it by default.
  bool trainable() const;

  ///@{
  /// A part of its value, as for an Output.
  Output operator[](const Subscript& subscript) const { return value_[subscript]; }
  Output operator[](std::initializer_list<Subscript> subscripts) const { return value_[subscripts]; }
  ///@}

  /// True for two handles to one variable.
  bool operator==(const Variable& other) const;

 private:
  friend struct detail::Handles;
  Output value_;
};

/// `float32[?, 64] "hidden:0"`.
std::string to_string(const Output& value);
/// Its dtype, shape and name.
std::string to_string(const Variable& variable);
/// `sum = AddV2(a:0, b:0) -> float32[3]`.
std::string to_string(const Node& node);

}  // namespace symgrad

/// \cond
template <>
struct std::hash<symgrad::Variable> {
  std::size_t operator()(const symgrad::Variable& variable) const;
};
/// \endcond
