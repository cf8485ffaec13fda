// The exporter's interface for lowerings.
#pragma once

#include <symgrad/graph.pb.h>

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "../../autodiff/graph/node_data.hpp"
#include "../pinned.hpp"

namespace symgrad::detail {

/// Adds nodes to a file. An op that TensorFlow has needs no code here, and nor does one with an expansion. The few
/// others have a lowering.
class Exporter {
 public:
  /// How a value appears in the file.
  struct Written {
    std::string reference;    // "node" or "node:slot".
    std::string handle = {};  // For a variable, its VarHandleOp. The reference is then a read.
  };
  using Build = std::function<Outputs(const Node& copy)>;

  /// The nodes that `file` already has stay as they are.
  explicit Exporter(proto::GraphDef& file);

  /// Makes `write` emit variables as constants with these values.
  void freeze(std::function<Tensor(const Variable&)> value_of) { frozen_value_ = std::move(value_of); }
  /// Makes `write` emit these placeholders as constants.
  void pin(PinnedValues values) { pinned_ = std::move(values); }
  /// Makes `write` replace these nodes by the listed inputs, and skip their other inputs.
  void forward(ForwardedInputs inputs) { forwarded_ = std::move(inputs); }

  /// Writes these nodes of `graph` and their dependencies, except those already written or bound.
  void write(const GraphData& graph, std::vector<NodeData*> nodes, const std::string& prefix = {});
  /// Records that the file already has `node` under its own name.
  void adopt(NodeData& node);
  void bind(Value value, Written written) { values_[value] = std::move(written); }
  /// Binds the outputs of `node` to those of the file's node of that name.
  void bind_outputs(NodeData& node, const std::string& name);
  const Written& operator[](Value value) const { return values_.at(value); }
  std::vector<Written> inputs_of(const NodeData& node) const;

  /// Reserves a name that TensorFlow accepts and that no node has, as close to `wanted` as possible.
  std::string claim(std::string_view wanted);
  /// The claimed name of a node that is being written, or has been.
  const std::string& name_of(const NodeData& node) const { return names_.at(&node); }
  bool is_named(const NodeData& node) const { return names_.contains(&node); }
  /// Adds a node under a claimed name.
  proto::NodeDef& add(const std::string& name, std::string_view op, const std::vector<std::string>& inputs);
  /// Gives `to` the control inputs of `node`.
  void add_controls(const NodeData& node, proto::NodeDef& to) const;

  /// Writes `node` as the op of its name in TensorFlow.
  proto::NodeDef& write_as_it_is(NodeData& node);
  /// Writes `node` as what `build` makes of a copy of it, whose inputs appear in the file as `inputs`.
  void write_as(NodeData& node, const std::vector<Written>& inputs, const Build& build);

  proto::GraphDef& file() { return file_; }
  /// The assignments that give the written variables their first values, unless the graph had those already.
  std::vector<std::string>& initializers() { return initializers_; }
  /// The graph whose nodes are being written.
  const GraphData& graph() const { return *graph_; }

 private:
  /// False for an input that is left out of the file.
  bool writes_input(const NodeData& node, int input) const;
  void write_node(NodeData& node);
  void write_forwarded(NodeData& node, const std::vector<int>& kept);

  proto::GraphDef& file_;
  const GraphData* graph_ = nullptr;
  std::unordered_map<std::string, int> last_suffix_;  // Has every name that is taken.
  std::unordered_map<const NodeData*, std::string> names_;
  std::unordered_set<const NodeData*> written_;
  std::unordered_map<Value, Written, ValueHash> values_;
  std::vector<std::shared_ptr<GraphData>> scratch_graphs_;  // The maps point into them.
  std::vector<std::string> initializers_;
  std::function<Tensor(const Variable&)> frozen_value_;
  PinnedValues pinned_;
  ForwardedInputs forwarded_;
};

/// Writes a node as one or more nodes of the file, one of which gets its name, and binds its outputs.
using Lowering = void (*)(Exporter& exporter, NodeData& node);

/// Null for an op that needs none.
Lowering find_lowering(std::string_view op);

void lower_convolution(Exporter& exporter, NodeData& node);
void lower_max_pool_grad_grad(Exporter& exporter, NodeData& node);

/// Adds a read of the variable behind `handle`, under a claimed name.
proto::NodeDef& add_read(Exporter& exporter, const std::string& name, const std::string& handle, DType dtype);

/// "^node" for "node:slot".
inline std::string as_control(const std::string& reference) { return '^' + reference.substr(0, reference.find(':')); }

}  // namespace symgrad::detail
