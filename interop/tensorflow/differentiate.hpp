#pragma once

#include <map>
#include <string>
#include <vector>

#include "../../autodiff/io/messages/graph_def.hpp"
#include "../../autodiff/tensor/dtype.hpp"
#include "../../autodiff/tensor/shape.hpp"

namespace symgrad::detail {

/// The gradients to add to a file. Values are named "node" or "node:slot".
struct FileGradients {
  std::string of;
  std::string seed = {};  // By default, ones.
  std::vector<std::string> wrt = {};
  std::string scope = "gradients";
  std::map<std::string, Shape> shapes = {};  // As in ImportOptions.
  /// Values of `shapes` that will be fed. The file's nodes before them may hold unsupported ops.
  std::map<std::string, DType> fed = {};
};

/// Returns `file` with, for each X of `wrt`, its dense gradient added under the name "scope/X".
GraphDef differentiate(const GraphDef& file, const FileGradients& request);

}  // namespace symgrad::detail
