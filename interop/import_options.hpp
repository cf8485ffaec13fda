#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "../autodiff/graph/graph.hpp"

namespace symgrad {

/// What `import_graph_def` and `import_onnx` import, and into which graph. Names are those of the file, which in a
/// GraphDef are "node" or "node:slot".
struct ImportOptions {
  /// The graph that gets the nodes, within its current scope. By default that of `inputs`, or else a new one.
  std::optional<Graph> into = {};
  /// Float constants, or in ONNX initializers, for whose name this is true become trainable variables.
  std::function<bool(const std::string&)> thaw = {};
  /// What is known about the shapes of placeholders beyond what the file says. One of unknown rank needs an entry,
  /// whose extents may be `any`.
  std::map<std::string, Shape> shapes = {};
  /// Only these, and what they need, are imported; the rest may hold unsupported ops. By default, everything.
  std::vector<std::string> outputs = {};
  /// Values that take the place of these values of the file.
  std::map<std::string, Output> inputs = {};
  /// The most memory that the file's constants may take once they are expanded.
  std::int64_t max_constant_bytes = std::int64_t{4} << 30;
};

}  // namespace symgrad
