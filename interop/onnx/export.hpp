#pragma once

#include <filesystem>

#include "../export_options.hpp"

namespace symgrad {

/// Writes an ONNX model of opset 18. Placeholders become its inputs and variables its initializers, under their names.
/// Without `ExportOptions::freeze`, a variable has its initial value, which must be a constant.
///
/// By default the outputs are those that imported models declare, and then the values that nothing reads. Throws one
/// InvalidArgument that lists all the ops that ONNX cannot express. The file appears whole or not at all. The weights
/// of a model of 2 GiB or more go into a second file, whose name is `path` followed by ".data".
void export_onnx(const std::filesystem::path& path, const Graph& graph, const ExportOptions& options = {},
                 Location = Location::here());

}  // namespace symgrad
