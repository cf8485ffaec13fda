#pragma once

#include <optional>
#include <vector>

#include "../autodiff/graph/graph.hpp"
#include "../autodiff/runtime/session.hpp"

namespace symgrad {

/// What `to_graph_def` and `export_onnx` write.
struct ExportOptions {
  /// Only these nodes, or the nodes of these values, with what they need. By default, everything.
  std::vector<Node> outputs = {};
  /// Variables are written as constants, with their values in this Session. It is an error if one is also written to.
  std::optional<Session> freeze = {};
  /// Placeholders that are written as constants, such as a `training` flag. With `freeze`, a write that these values
  /// turn off, such as that of batch norm's averages, is left out.
  std::vector<Feed> pinned = {};
};

}  // namespace symgrad
