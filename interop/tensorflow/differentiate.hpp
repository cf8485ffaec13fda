#pragma once

#include <map>
#include <string>
#include <vector>

#include "../../autodiff/io/messages/graph_def.hpp"
#include "../../autodiff/tensor/dtype.hpp"
#include "../../autodiff/tensor/shape.hpp"

namespace symgrad::detail {

/// Values of a file, as "node" or "node:slot".
struct FileGradients {
  std::string of;
  std::string seed = {};  // By default, ones.
  std::vector<std::string> wrt = {};
  std::string scope = "gradients";
  std::map<std::string, Shape> shapes = {};  // As in ImportOptions.
  /// Values of `shapes` that will be fed. The file's nodes before them may hold unsupported ops.
  std::map<std::string, DType> fed = {};
};

/// `file` as it is, and for each X of `wrt` its dense gradient under the name "scope/X".
GraphDef differentiate(const GraphDef& file, const FileGradients& request);

}  // namespace symgrad::detail
