// The graph as the engine sees it, behind the users' handles.
#pragma once

#include <array>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine.hpp"
#include "node_memory.hpp"
#include "node_names.hpp"

namespace symgrad::detail {

/// An Output that does not keep its graph alive.
struct Value {
  NodeData* node = nullptr;
  int slot = 0;

  const ValueType& type() const;
  bool operator==(const Value&) const = default;
};

/// The first ids of later nodes that may assume something about a node's outputs. See reliance.hpp.
struct Reliance {
  static constexpr int never = std::numeric_limits<int>::max();

  int any_node = never;    // Any node may assume the extents of `axes`.
  int gradients = never;   // Gradient nodes may assume all extents.
  int bodies = never;      // Bodies may assume all extents and, if `is_copied`, a constant's elements.
  std::uint32_t axes = 0;  // One bit for each axis.
  bool is_copied = false;
  bool is_read = false;  // A builder has read this constant, so anything may rely on its elements.
};

/// What every pass reads comes first, so that a walk over a large graph touches one cache line of each node.
struct NodeData {
  const OpDef* op = nullptr;
  int id = 0;         // Its place in its graph. Inputs come earlier.
  int variable = -1;  // For a variable, its place in GraphData::variables.
  NodeItems<Value> inputs;
  NodeItems<const ValueType> outputs;  // Other nodes may share them.
  const NodeData* origin = nullptr;    // The user's node that it stands for in messages; itself, in a user's graph.
  std::vector<NodeData*> controls;
  Attrs attrs;  // Those that were given.
  std::string name;
  ShapeDependence dependence;
  Location location;
  Value same_shape;  // The earliest ancestor that certainly has the shape of output 0.
  bool has_automatic_name = false;
  bool is_sealed = false;       // It has moved into a body, and may not be used outside it.
  bool is_in_gradient = false;  // A gradient rule built it, or it is a seed.
  Reliance reliance;
  NodeData* seeds = nullptr;  // If it is the seed of a gradient: the node that is differentiated.

  NodeData(const OpDef& op, int id, std::span<Value> inputs) : op(&op), id(id), inputs(inputs) {}

  int input_count() const { return static_cast<int>(inputs.size()); }
  int output_count() const { return static_cast<int>(outputs.size()); }
  /// How many of its first inputs are variables that it writes.
  int written_variables() const {
    return op->engine->writes.variables ? op->engine->writes.variables(NodeContext(*this)) : 0;
  }
  bool has_body() const;
  /// False if only the shape of the input is read, or values that the shape rules already know.
  bool reads_data(int input) const;
};

inline const ValueType& Value::type() const { return node->outputs[slot]; }

struct ValueHash {
  std::size_t operator()(const Value& value) const { return std::hash<void*>()(value.node) + value.slot; }
};

/// What a variable is for, if it is the state of an optimizer or the like. Checkpoints and reports tell it.
struct StateRole {
  std::string owner;  // "Adam".
  std::string slot;   // "m".
  std::string of;     // The name of the variable whose slot it is; empty if it serves them all.
};

struct VariableData {
  NodeData* node;
  Value initial;
  bool trainable;
  StateRole role = {};
  bool is_batch_statistic = false;  // It depends on the batches, so data-parallel processes must average it.
  bool has_inputs_first = false;    // A layer's matrix of [inputs, outputs], which PyTorch keeps transposed.
};

/// Other processes that take part in the runs that need `node`. Such a run commits only if they agree.
struct RunPartner {
  const NodeData* node;
  /// Called when nothing else in the run can fail. Throwing stops the run.
  void (*agree)();
  /// Called while the exception of a failed run is being handled.
  void (*abandon)() noexcept;
};

/// Hands out replacements for the outputs of each new node, or none to keep it.
using NodeObserver = std::function<std::optional<std::vector<Value>>(NodeData&)>;

class ExpressionTable;
struct ImportedModels;
class StepForecaster;

struct GraphData : std::enable_shared_from_this<GraphData> {
  NodeMemory memory;
  NodeList nodes{memory.arena()};
  std::vector<VariableData> variables;
  std::vector<RunPartner> partners;
  std::array<int, 16> recent_maps = {};  // Ids of elementwise nodes, by a hash of their op. They may be out of date.
  std::shared_ptr<ExpressionTable> expressions;  // What `Real` has built here; null until it builds something.
  std::shared_ptr<ImportedModels> imported;      // Null unless an ONNX model has been imported here.
  std::shared_ptr<StepForecaster> forecaster;    // Null until an optimizer has built an update here.

  bool has_names = true;  // False in the compiler's graphs and in bodies.
  std::string prefix;
  NodeNames names{nodes};

  std::uint64_t seed = 0;
  std::int64_t random_streams = 0;
  NodeData* run_counter = nullptr;  // A hidden variable that counts the runs which drew random values.
  std::vector<Value> loop_indices;  // The step numbers of the loops being built, outermost first.
  int open_bodies = 0;
  int open_gradient_rules = 0;

  const NodeData* origin = nullptr;  // Given to new nodes in a graph without names.
  NodeObserver observer;
  bool is_simplified = false;  // `simplify` would find nothing more to do. A new node ends that.
};

/// Converts between handles and what is behind them. Unwrapping an empty handle is an error.
struct Handles {
  static Value value(const Output& output) {
    if (is_empty(output)) refuse_empty();
    return {output.node_, output.slot_};
  }
  static GraphData& graph(const Output& output) {
    if (is_empty(output)) refuse_empty();
    return *output.graph_;
  }
  static GraphData& graph(const Node& node) { return *node.graph_; }
  static GraphData& graph(const Graph& graph) { return *graph.data_; }
  static NodeData& node(const Node& node) { return node.data(); }
  static NodeData& node(const Variable& variable) { return *value(variable.value_).node; }
  static bool is_empty(const Output& output) { return output.graph_ == nullptr; }

  static Graph wrap(GraphData& graph) { return Graph(graph.shared_from_this(), nullptr); }
  static Node wrap(GraphData& graph, NodeData& node) { return {graph.shared_from_this(), &node}; }
  static Output wrap(GraphData& graph, Value value);
  static Outputs wrap(GraphData& graph, std::span<const Value> values);
  static Variable wrap_variable(GraphData& graph, NodeData& node);

  /// A scope whose prefix replaces the current one.
  static Graph::NameScope absolute_scope(const Graph& graph, std::string prefix) {
    return {graph.data_.share(), std::move(prefix)};
  }

 private:
  [[noreturn]] static void refuse_empty();
};

inline const ValueType& type_of(const Output& output) { return Handles::value(output).type(); }

/// The outputs of a node.
std::vector<Value> values_of(NodeData& node);

/// `MatMul "logits"`, after the user's node that it stands for.
std::string describe(const NodeData& node);

/// Throws `Exception` with the line of the user's current call.
template <class Exception = InvalidArgument, class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> cause, Arguments&&... arguments) {
  throw Exception(located(current_location(), fmt::format(cause, std::forward<Arguments>(arguments)...)));
}

/// Throws unless `output` belongs to `graph`.
void require_in_graph(const Output& output, const GraphData& graph);
void require_in_graph(const Node& node, const GraphData& graph);

}  // namespace symgrad::detail
