// Handles to the parts of a graph. Each is cheap to copy and keeps its graph alive.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "attr.hpp"

namespace symgrad {

class Graph;
class Output;
struct OpDef;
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

  Graph graph() const;
  /// Unique in its graph.
  const std::string& name() const;
  /// Such as "MatMul".
  const std::string& op_type() const;
  const OpDef& op() const;
  Outputs inputs() const;
  Outputs outputs() const;
  /// The nodes that run whenever this one does, although it takes no value from them.
  std::vector<Node> control_inputs() const;
  /// The line of the user's call that made it. A gradient node has the line of its forward op.
  Location location() const;

  /// The attr, or its default. An unknown name or a wrong `T` is an error.
  template <class T>
  T attr(std::string_view name) const {
    return detail::get_attr<T>(*node_, name);
  }

  bool operator==(const Node& other) const { return node_ == other.node_; }

 private:
  friend struct detail::Handles;
  Node(std::shared_ptr<detail::GraphData> graph, detail::NodeData* node) : graph_(std::move(graph)), node_(node) {}
  std::shared_ptr<detail::GraphData> graph_;
  detail::NodeData* node_;
};

/// A node that is run for its effect.
using Operation = Node;

/// A symbolic value: one output of a node.
class Output {
 public:
  /// Empty; using it is an error.
  Output() = default;

  Graph graph() const;
  Node node() const;
  /// Which of its node's outputs this is.
  int slot() const { return slot_; }
  /// "node:slot".
  std::string name() const;
  DType dtype() const;
  Shape shape() const;

  /// This value under `name`, within the current scope. A node that has only an automatic name is renamed.
  Output named(std::string_view name) const;

  /// It would be misread: use `equal(a, b)`, or compare names.
  bool operator==(const Output&) const = delete;

 private:
  friend struct detail::Handles;
  std::shared_ptr<detail::GraphData> graph_;
  detail::NodeData* node_ = nullptr;
  int slot_ = 0;
};

/// A value that a Session keeps between runs. As an Output, it is the value from before the run.
class Variable {
 public:
  /// Empty; using it is an error.
  Variable() = default;

  operator Output() const { return value_; }
  Graph graph() const;
  /// Without ":0".
  const std::string& name() const;
  DType dtype() const { return value_.dtype(); }
  Shape shape() const { return value_.shape(); }
  /// True if optimizers update it by default.
  bool trainable() const;

  bool operator==(const Variable& other) const;

 private:
  friend struct detail::Handles;
  Output value_;
};

/// `float32[?, 64] "hidden:0"`.
std::string to_string(const Output& value);
std::string to_string(const Variable& variable);
/// `sum = AddV2(a:0, b:0) -> float32[3]`.
std::string to_string(const Node& node);

}  // namespace symgrad

template <>
struct std::hash<symgrad::Variable> {
  std::size_t operator()(const symgrad::Variable& variable) const;
};
