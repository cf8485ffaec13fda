// The implementation of `export_onnx`, with further options that only the command needs.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "../../export_options.hpp"

namespace symgrad::detail::onnx_export {

struct NamedOutput {
  std::string name;
  Output value;
};

struct Request {
  std::vector<NamedOutput> outputs;
  /// Values that keep their name, their layout and all their readers, so that the file can be differentiated with
  /// respect to them. Placeholders and weights among them are written even if no output needs them.
  Outputs kept = {};
  std::optional<Session> freeze = {};
  std::vector<Feed> pinned = {};
  /// A larger model has its weights in a second file. The default is protobuf's limit.
  std::int64_t most_bytes = INT32_MAX;
};

/// The name of its node and, for a later output, ":slot".
std::string name_in_file(const Output& value);

/// What an empty `ExportOptions::outputs` stands for.
Outputs default_outputs(const Graph& graph);

void write_model(const std::filesystem::path& path, const Graph& graph, const Request& request);

}  // namespace symgrad::detail::onnx_export
