// Sub-graphs that nodes hold as attrs: the step of a loop, a fused region, the formula of an update.
#pragma once

#include <unordered_map>

#include "liveness.hpp"
#include "node_data.hpp"
#include "scratch_list.hpp"

namespace symgrad::detail {

/// A closed graph: its nodes depend on nothing but its arguments.
struct Body {
  std::shared_ptr<GraphData> graph;
  std::vector<Value> arguments;
  std::vector<Value> results;
};

/// A body with the outer values that it uses. They are its last arguments.
struct Closure {
  std::shared_ptr<Body> body;
  Outputs captures;
  /// The control inputs of its nodes, which the node that holds the body takes over.
  std::vector<NodeData*> controls;
};

/// Makes a body from ordinary op calls. The nodes are built in the outer graph, so that they can use its values and
/// variables; `finish` then moves them into a graph of their own.
class BodyBuilder {
 public:
  static constexpr int most_nested = 64;

  /// A loop takes only what depends on an argument, so that the rest is computed once. A branch takes everything.
  enum class Takes { dependents, everything };

  explicit BodyBuilder(const Graph& graph, Takes takes = Takes::dependents);
  ~BodyBuilder();
  BodyBuilder(const BodyBuilder&) = delete;
  BodyBuilder& operator=(const BodyBuilder&) = delete;

  Output add_argument(const ValueType& type);
  /// An int64 scalar argument that random ops in the body mix into their key.
  Output add_loop_index();

  /// True if the body takes `value`.
  bool is_inside(const Output& value);
  /// Makes the finished body read `replacement`, which may be a later argument, wherever it would read `value`.
  void substitute(const Output& value, const Output& replacement);
  /// For each of `arguments`, whether `results` need it.
  std::vector<bool> are_used(const Outputs& arguments, const Outputs& results);
  /// As `are_used`, but an argument of which only the shape is needed does not count.
  std::vector<bool> are_read(const Outputs& arguments, const Outputs& results);

  /// `arguments` lists, in the order wanted, at least those that the results need.
  /// Throws if a variable was written since the builder was made.
  Closure finish(const Outputs& arguments, const Outputs& results);

 private:
  bool is_inside(const NodeData& node);
  Value resolve(Value value) const;
  NeededNodes needed_for(const Outputs& results);
  void unseal_initializers();

  Graph handle_;
  GraphData& graph_;
  Takes takes_;
  int first_node_;
  std::size_t outer_loops_;
  std::vector<bool> inside_;  // For each node from `first_node_` on. It is filled in on demand.
  std::unordered_map<Value, Value, ValueHash> substitutes_;
};

/// False if the ranks differ, or two extents that are both known.
bool may_be_equal(const Shape& a, const Shape& b);

/// The nodes of a body that its results need.
NeededNodes needed_nodes(const Body& body);

/// Builds the needed nodes of `body` in `graph`, on these arguments, and tells where each of its values went.
/// A node of one output that is listed as an argument is replaced like one.
class InlinedBody {
 public:
  InlinedBody(const Graph& graph, const Body& body, const Outputs& arguments);
  Output operator[](Value inner) const { return Handles::wrap(graph_, values_[inner.node->id][inner.slot]); }
  Outputs results() const;

 private:
  GraphData& graph_;
  const Body& body_;
  std::vector<std::vector<Value>> values_;
};

/// Runs the shape rules of a body on other argument types, and returns the types of its results.
ScratchList<ValueType> infer_body(const Body& body, std::span<const ValueType> arguments);

}  // namespace symgrad::detail
