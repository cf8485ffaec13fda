#pragma once

#include <filesystem>

#include "../../autodiff/io/messages/graph_def.hpp"

namespace symgrad::detail {

/// The nodes and edges of a model, whatever its ops, for drawing. A node is called after its first output.
GraphDef onnx_outline(const std::filesystem::path& path);

}  // namespace symgrad::detail
