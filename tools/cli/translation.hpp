// Reading a model of either format, and writing a graph in the format that a path asks for.
#pragma once

#include <optional>
#include <string>
#include <symgrad/autodiff/io/messages/graph_def.hpp>
#include <symgrad/interop/import_options.hpp>
#include <symgrad/interop/onnx/export/request.hpp>
#include <vector>

namespace symgrad::cli {

using detail::onnx_export::NamedOutput;

inline constexpr const char* out_help =
    "The file to write: ONNX for .onnx, a GraphDef as text for .pbtxt, or as binary";
inline constexpr const char* checkpoint_help = "Freeze the variables at their values in this .safetensors or .npz file";

struct SourceModel {
  SourceModel(const std::string& path, std::string checkpoint);

  /// An ONNX model's initializers become variables if the checkpoint has them.
  Graph import(ImportOptions options) const;
  /// The same, with all of the file's declared inputs.
  Graph import_with_inputs(ImportOptions options) const;
  /// The tensors that --feed names, under the file's names.
  std::map<std::string, Tensor> feeds(const std::vector<std::string>& arguments) const;
  /// Their shapes or, unless `with_extents`, only their ranks.
  std::map<std::string, Shape> shapes_of_feeds(const std::vector<std::string>& arguments, bool with_extents) const;

  std::string path;
  std::string checkpoint;             // Empty for none.
  std::optional<GraphDef> graph_def;  // Absent for ONNX.
  ///@{
  /// What an ONNX file declares.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  ///@}
};

/// Writes `outputs`, with every placeholder of `graph`. An ONNX file can be differentiated with respect to `kept`.
void write_translation(const std::string& path, const Graph& graph, const std::vector<NamedOutput>& outputs,
                       Outputs kept, const std::string& checkpoint);

/// Warns on standard error if gradients that are built from the file would not follow its custom rules.
void warn_of_lost_rules(const SourceModel& source);

}  // namespace symgrad::cli
