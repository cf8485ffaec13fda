#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "../../autodiff/graph/graph.hpp"
#include "../../autodiff/io/messages/graph_def.hpp"

namespace symgrad {

/// Names here are those of the file: "node", or "node:slot" where a value is meant.
struct ImportOptions {
  /// The graph that gets the nodes, within its current scope. By default that of `inputs`, or else a new one.
  std::optional<Graph> into = {};
  /// Float constants for whose name this is true become trainable variables, for fine-tuning.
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

/// Builds the nodes of a TensorFlow graph under their own names, so `graph.output("logits")` finds them.
///
/// Throws NotFound, with all of them, if it needs ops that symgrad lacks; DataLoss for a cycle, a dangling input or a
/// missing attr; and InvalidArgument if shapes or dtypes do not fit. `into` is then as it was.
Graph import_graph_def(const GraphDef& graph_def, const ImportOptions& options = {}, Location = Location::here());

}  // namespace symgrad
