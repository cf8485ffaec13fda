#pragma once

#include <filesystem>

#include "../import_options.hpp"

namespace symgrad {

namespace detail {

/// The names that a model declares. The inputs leave out those that have an initializer.
struct OnnxInterface {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};
OnnxInterface onnx_interface(const std::filesystem::path& path);

/// True if the name ends in .onnx, in any letter case.
bool is_onnx_path(const std::filesystem::path& path);

}  // namespace detail

/// Imports an ONNX model as a graph. Values keep their ONNX names, so `graph.output("logits")` finds one, and
/// `graph.variable("fc.weight")` an initializer that `ImportOptions::thaw` has chosen.
///
/// Throws one NotFound that lists all unsupported ops and types; DataLoss for a damaged file, a cycle or bad external
/// data; ResourceExhausted past a limit; and InvalidArgument if shapes or dtypes do not fit. `ImportOptions::into` is
/// then unchanged.
Graph import_onnx(const std::filesystem::path& path, const ImportOptions& options = {}, Location = Location::here());

}  // namespace symgrad
