// TensorFlow 1 has no bodies. A Switch gives a value on one of its outputs, and a node runs only if all its inputs have
// one; a Merge needs only one. This finds the conditions under which each node runs.
#pragma once

#include <set>

#include "../../import_options.hpp"
#include "roles.hpp"

namespace symgrad::detail::dataflow {

/// The condition that a predicate has a given value. Being inside a loop is a condition too, whose predicate is the
/// control edge of the loop's first Enter.
struct Condition {
  Edge subject;
  int value = 0;

  auto operator<=>(const Condition&) const = default;
};

/// Conditions that all hold, sorted.
using Guard = std::vector<Condition>;

Guard with(Guard guard, Condition condition);
inline Condition in_loop(int loop) { return {{loop, Edge::control}}; }

struct FlowNode {
  Role role = Role::other;
  Guard guard;                  // The conditions under which it runs.
  bool is_dead = false;         // It never runs.
  bool follows_flow = false;    // It is an op of control flow, or has one among its ancestors.
  bool waits = false;           // It forwards a value, along a path that has control edges.
  bool is_settling = false;     // A constant that decides a Switch.
  bool index_is_read = false;   // A Merge whose second output is used.
  int fault = -1;               // A malformed node: itself, or an ancestor.
  std::optional<Edge> origin;   // The value that it forwards, before any Switch, Enter or Identity.
  std::optional<Edge> source;   // The same, before any Switch or Enter.
  std::optional<Edge> subject;  // The predicate of a Switch, of an Exit, or of a Merge with several live inputs.
  int ways = 2;                 // The outputs of a Switch. For a Merge, 0 unless those are of a _SwitchN.
  int taken = -1;               // The output that a constant predicate selects.
  int loop = -1;                // For an Enter, an Exit, a NextIteration or a loop's Merge: the loop's first Enter.
  /// Input indices. A Merge has one for each value of its predicate; a loop's Merge has its Enter and NextIteration.
  std::vector<int> choices;
};

/// The analysis of a file. A malformed node is an error only if it is needed, since the rest may hold anything.
class FlowGraph {
 public:
  FlowGraph(const NodeIndex& index, const ImportOptions& options);

  const NodeIndex& index() const { return index_; }
  const FlowNode& operator[](int node) const { return nodes_[node]; }
  const std::map<Edge, Output>& replaced() const { return replaced_; }
  /// True for a value of `ImportOptions::inputs`, which holds under any conditions.
  bool is_replaced(Edge edge) const { return replaced_.contains({edge.node, std::max(edge.slot, 0)}); }
  Edge origin_of(Edge edge) const { return is_replaced(edge) ? edge : nodes_[edge.node].origin.value_or(edge); }
  Edge source_of(Edge edge) const { return is_replaced(edge) ? edge : nodes_[edge.node].source.value_or(edge); }
  /// The input that a Merge forwards when its predicate has that value.
  Edge choice(int merge, int number) const { return index_.inputs(merge)[nodes_[merge].choices[number]]; }

  /// True if `edge` has a value wherever `guard` holds.
  bool is_visible(Edge edge, const Guard& guard) const;
  /// Throws unless `edge` is visible, or if it comes from a malformed node.
  void require_visible(int reader, Edge edge, const Guard& guard) const;
  void refuse_fault(int node) const;

 private:
  /// The conditions under which `edge` has a value. None if it never has one.
  std::optional<Guard> guard_of(Edge edge) const;
  bool is_invariant(int enter) const;
  void analyse(int node);
  /// Adds the guard of `input` to that of `node`, and propagates deadness and faults.
  void add_dependence(int node, Edge input);
  void analyse_switch(int node);
  void analyse_merge(int node, int data_inputs);
  void analyse_exit(int node);
  std::optional<int> constant_output(Edge predicate, int ways);

  const NodeIndex& index_;
  std::vector<FlowNode> nodes_;
  std::map<Edge, Output> replaced_;
  std::map<std::string, int> loops_;
  std::set<std::string> stepping_loops_;
  std::map<Edge, int> ways_;  // For each predicate, the outputs of its _SwitchN, or 0 for a bool.
  std::map<int, std::string> faults_;
};

}  // namespace symgrad::detail::dataflow
