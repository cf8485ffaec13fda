#include "../import.hpp"

#include "../../../autodiff/io/context.hpp"
#include "../../../autodiff/io/file.hpp"
#include "importer.hpp"
#include "model_file.hpp"

namespace symgrad {
namespace detail {

OnnxInterface onnx_interface(const std::filesystem::path& path) {
  const auto model = onnx_import::read_model(path);
  const onnx_import::NameSet stored = onnx_import::initializer_names(model->graph());
  OnnxInterface names;
  for (const onnx::ValueInfoProto& input : model->graph().input()) {
    if (!stored.contains(input.name())) names.inputs.push_back(input.name());
  }
  for (const onnx::ValueInfoProto& output : model->graph().output()) names.outputs.push_back(output.name());
  return names;
}

bool is_onnx_path(const std::filesystem::path& path) { return lowercase_extension(path) == ".onnx"; }

}  // namespace detail

Graph import_onnx(const std::filesystem::path& path, const ImportOptions& options, Location location) {
  detail::set_current_location(location);
  Graph graph = detail::graph_for(options);
  const auto model = detail::onnx_import::read_model(path);
  try {
    detail::build_or_roll_back(graph, [&] { detail::onnx_import::ModelImporter(*model, path, options, graph).run(); });
  } catch (const Error&) {
    detail::set_current_location(location);
    detail::rethrow_with_context(path.string(), path.string() + ": ");
  }
  detail::set_current_location(location);
  return graph;
}

}  // namespace symgrad
