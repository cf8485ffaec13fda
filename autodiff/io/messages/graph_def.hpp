#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace symgrad {

namespace detail {
struct GraphDefData;
}

/// A graph in TensorFlow's format, as plain data: it may hold op types and dtypes that symgrad does not know.
/// It is cheap to copy and never changes.
class GraphDef {
 public:
  /// One node, without its attrs.
  struct NodeDef {
    /// The node's name, with its scopes.
    std::string name;
    /// The op type, such as "MatMul".
    std::string op;
    /// Each is "node", "node:slot", or "^node" for a control input.
    std::vector<std::string> input;
  };

  /// A graph without nodes.
  GraphDef() = default;

  /// Returns the nodes in the order of the file, without those inside functions.
  std::vector<NodeDef> nodes() const;

 private:
  friend struct detail::GraphDefData;
  std::shared_ptr<const detail::GraphDefData> data_;
};

/// Reads a graph in binary or text form, whatever the file is called.
/// Throws NotFound, DataLoss if the file is damaged or of another kind, or ResourceExhausted if it has 2 GiB or more.
GraphDef read_graph_def(const std::filesystem::path& path);

/// Writes a graph, as text if the name ends in .pbtxt, .textproto, .txtpb or .txt, and binary otherwise.
/// Equal graphs give equal bytes, and the file appears whole or not at all.
void write_graph_def(const std::filesystem::path& path, const GraphDef& graph);

}  // namespace symgrad
