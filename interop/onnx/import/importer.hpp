#pragma once

#include <filesystem>

#include "../../../autodiff/io/messages/tensor_proto.hpp"
#include "../../importing.hpp"
#include "adapter.hpp"
#include "functions.hpp"
#include "known_values.hpp"
#include "node_order.hpp"

namespace symgrad::detail::onnx_import {

/// The opset and attribute bindings of the main graph or of one function call. Its subgraphs share them.
struct Call {
  int opset;
  std::map<std::string_view, const onnx::AttributeProto*> attributes = {};
};

/// The values of one graph or function, by name.
struct NameScope {
  const Call& call;
  const NameScope* outer = nullptr;
  std::unordered_map<std::string_view, OnnxValue> values = {};

  /// Throws DataLoss if no graph around here has the value.
  const OnnxValue& operator[](std::string_view name) const;
  /// The attribute itself, or that of the call which it refers to; null if the call has none.
  const onnx::AttributeProto* resolve(const onnx::AttributeProto& attribute) const;
};

/// Builds one model into a graph. Its errors do not name the file.
class ModelImporter {
 public:
  ModelImporter(const onnx::ModelProto& model, std::filesystem::path path, const ImportOptions& options, Graph graph);
  void run();

  Graph& graph() { return graph_; }
  KnownValues& known() { return known_; }
  Tensor read(const onnx::TensorProto& tensor);
  /// Builds a graph that a node of `outer` holds.
  OnnxValues build_graph(const onnx::GraphProto& graph, const NameScope& outer, const OnnxValues& arguments);

 private:
  std::vector<std::string_view> wanted_names() const;
  void add_inputs(const NameSet& needed, NameScope& scope);
  void add_initializers(const NameSet& needed, NameScope& scope);
  OnnxValues build_body(const OnnxNodes& nodes, const std::vector<std::string_view>& results, NameScope& scope);
  OnnxValues call(const LocalFunction& function, const onnx::NodeProto& node, const NameScope& caller,
                  const OnnxValues& arguments);
  void build_node(const onnx::NodeProto& node, NameScope& scope);
  OnnxValues outputs_of(const onnx::NodeProto& node, const NameScope& scope);
  void require_sane_size(const Output& value);
  /// Makes `name` available for a value of the main graph, by renaming any helper node that has it.
  void claim(const std::string& name);
  Output named(const Output& value, const std::string& name, int first_own_node);
  /// Calls `action`, with `what` before the message of any error.
  void at(const std::string& what, const std::function<void()>& action) const;

  const onnx::ModelProto& model_;
  std::filesystem::path path_;
  const ImportOptions& options_;
  Graph graph_;
  GraphData& data_;
  Location location_;
  LocalFunctions functions_;
  KnownValues known_;
  ConstantBudget constants_;
  NodeBudget inner_nodes_;
  NameSet kept_names_;
  int depth_ = 0;  // The nesting of subgraphs and calls around the current node.
};

}  // namespace symgrad::detail::onnx_import
