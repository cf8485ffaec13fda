// The importer's interface for adapters.
#pragma once

#include "../importing.hpp"
#include "attr_proto.hpp"
#include "import.hpp"
#include "node_index.hpp"

namespace symgrad::detail {

/// A node of the file whose inputs have been built.
struct PendingNode {
  int index;
  const proto::NodeDef& def;
  std::vector<Value> inputs;
  std::vector<NodeData*> controls;
  bool has_assertions = false;  // In a function that it calls.
};

/// Which defaults of PlaceholderWithDefault are opaque to builders and shape inference, so that any feed is valid.
enum class HiddenDefaults { all, all_but_integers, none };

/// Builds the nodes of one file. Ops of the op table need no code here; the few that have no OpDef of their own name,
/// or whose node needs more than the file tells, have an adapter.
class Importer {
 public:
  Importer(const proto::GraphDef& file, const ImportOptions& options, Graph graph, Location location,
           HiddenDefaults hidden);
  /// For the nodes of a function that a node of `outer` calls.
  Importer(const proto::GraphDef& function, const ImportOptions& options, Importer& outer);
  void run();
  /// After `run`, the value that "node" or "node:slot" names.
  Value value_named(const std::string& name) const;

  /// The importer of the whole file.
  Importer& root() { return *root_; }
  /// Throws ResourceExhausted if functions that call each other build far more nodes than the file has.
  void count_function_nodes(int count) { root_->function_nodes_.spend(count); }

  /// The function of that name in this file or in one that calls it, or null.
  const proto::FunctionDef* find_function(std::string_view name) const;

  const proto::GraphDef& file() const { return file_; }
  const NodeIndex& index() const { return index_; }
  const ImportOptions& options() const { return options_; }
  Graph& graph() { return graph_; }
  ConstantBudget& budget() { return root_->budget_; }

  /// True if defaults of this dtype are opaque. Always false in a function, where nothing can be fed.
  bool hides_default(DType dtype) const;

  /// Throws InvalidArgument if the graph has a node of this one's name.
  void require_free_name(int node) const;
  /// Throws DataLoss unless the node has that many inputs.
  void require_inputs(const PendingNode& node, std::size_t count) const;
  /// Records that computing `value` tests an Assert. A body has no control edges, so a function's results wait for it.
  void note_assertion(Value value) { assertions_.push_back(value); }
  const std::vector<Value>& assertions() const { return assertions_; }

  /// Adds the node as an application of `op`. Its reads of variables see the writes that it comes after.
  NodeData& add(PendingNode& node, const OpDef& op, Attrs attrs);
  /// The same, with the attrs of the file.
  NodeData& add(PendingNode& node, const OpDef& op);
  /// Adds the node as the value that `build` makes of its inputs.
  NodeData& add_as(PendingNode& node, const std::function<Output(const Outputs&)>& build);
  /// The same, for any number of outputs.
  NodeData& add_as_outputs(PendingNode& node, const std::function<Outputs(const Outputs&)>& build);
  /// Makes the node's reads of variables see the writes that it comes after. `add` does so too.
  void order_after_writes(PendingNode& node, const OpDef& op);
  /// For a variable, its first value, if the file has one that can be computed without feeds.
  std::optional<Output> initial_value(const PendingNode& variable) const;
  /// While it lives, new nodes get names that no node of the file has.
  Graph::NameScope helper_scope() { return graph_.scope(helper_scope_); }

  /// Returns `action()`, with the file and the node before the message of any error.
  template <class Action>
  decltype(auto) at(const PendingNode& node, const Action& action) const {
    try {
      return action();
    } catch (const Error&) {
      rethrow_at(node);
    }
  }
  /// Throws the Error being handled again, under `context`, and without the file's name, which the outermost gives.
  [[noreturn]] void rethrow_within(std::string_view context) const;

 private:
  [[noreturn]] void rethrow_at(const PendingNode& node) const;
  bool is_replaced(Edge edge) const;
  std::vector<bool> find_needed() const;
  void refuse_unsupported(const std::vector<bool>& needed) const;
  Value value_of(int reader, Edge edge) const;
  void build(int index);
  void add_random_key(PendingNode& node, Attrs& attrs);

  const proto::GraphDef& file_;
  const ImportOptions& options_;
  Graph graph_;
  GraphData& data_;
  NodeIndex index_;
  ConstantBudget budget_;
  HiddenDefaults hidden_;
  Importer* root_ = this;
  const Importer* outer_ = nullptr;
  NodeBudget function_nodes_;
  std::map<std::string_view, const proto::FunctionDef*> functions_;
  std::string helper_scope_;
  std::map<Edge, Value> replaced_;
  std::vector<std::optional<Edge>> initial_values_;
  std::vector<NodeData*> built_;
  std::vector<Value> assertions_;
  std::vector<bool> follows_write_;  // By node id: it is a write, or has one among its ancestors.
};

/// Builds the node that gets the file's name.
using Adapter = NodeData& (*)(Importer& importer, PendingNode& node);

/// Null for an op that needs none.
Adapter find_adapter(std::string_view op);

/// True if the op is in the op table or has an adapter.
bool is_supported(std::string_view op);

/// For each variable, the value that its initializer assigns.
std::vector<std::optional<Edge>> find_initial_values(const NodeIndex& index);

}  // namespace symgrad::detail
