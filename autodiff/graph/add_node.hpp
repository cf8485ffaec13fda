#pragma once

#include "node_data.hpp"

namespace symgrad::detail {

struct NodeSpec {
  const OpDef* op;
  std::vector<Value> inputs = {};
  Attrs attrs = {};
  std::vector<NodeData*> controls = {};
  std::string_view name = {};  // Within the current scope. By default, the op's.
};

/// Checks the inputs and attrs, runs the shape rule and adds the node. If it throws, the graph is as it was.
NodeData& create_node(GraphData& graph, NodeSpec spec);
/// As above, for a node without control inputs.
NodeData& create_node(GraphData& graph, const OpDef& op, std::span<const Value> inputs, Attrs&& attrs,
                      std::string_view name);

/// Shows a new node to the graph's observer, and returns its outputs or what has replaced them.
std::vector<Value> observed_outputs(GraphData& graph, NodeData& node);

/// As `create_node`, but returns the outputs, which the graph's observer may have replaced.
std::vector<Value> add_node(GraphData& graph, NodeSpec spec);

/// `apply_op(op, inputs)[0]`, without the lists that make that slow for a small op.
Output apply_for_value(const OpDef& op, std::span<const Input* const> inputs);

/// Throws the error for operands that are all constants, and so have no graph.
[[noreturn]] void refuse_only_constants();

/// Adds a node like `node`, with its line and origin, on other inputs and without its control inputs.
std::vector<Value> clone_node(GraphData& graph, const NodeData& node, std::vector<Value> inputs);

/// As `clone_node`, but the graph's observer does not see the copy.
NodeData& copy_node(GraphData& graph, const NodeData& node, std::span<const Value> inputs);

/// Gives `node` that name within the current scope, with a suffix if it is taken.
void give_name(GraphData& graph, NodeData& node, std::string_view name);

/// Throws unless this is a valid name for a node.
void require_valid_name(std::string_view name);

/// The name that `give_name` would give.
std::string unused_name(GraphData& graph, std::string_view name);

/// Runs the shape rule of `node`. The outputs already have their dtypes.
ShapeDependence infer_node(const NodeData& node, std::span<const Operand> inputs, std::span<ValueType> outputs);

/// A graph for the compiler or for a body. Its nodes have no names of their own.
std::shared_ptr<GraphData> make_unnamed_graph();

}  // namespace symgrad::detail
