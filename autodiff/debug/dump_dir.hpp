// Reading a dump that symgrad or TensorFlow wrote.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "../io/messages/graph_def.hpp"
#include "event.hpp"

namespace symgrad::debug {

/// Describes one dumped tensor by the path of its file, without reading it.
struct DebugTensorDatum {
  /// The node's name with its scopes, as in "dense/weight".
  std::string node_name;
  /// Which output of that node.
  int output_slot;
  /// The debug op that was applied to the tensor, such as "DebugIdentity".
  std::string debug_op;
  /// In microseconds since 1970.
  std::int64_t timestamp;
  /// The file, under the root that `DebugDumpDir` was given.
  std::filesystem::path file_path;

  /// Reads the tensor from its file. The result is not cached.
  DumpedTensor get_tensor() const;
  /// Returns the name of the tensor, as "node:slot".
  std::string tensor_name() const;
  /// Returns the name of the watch, as "node:slot:DebugOp".
  std::string watch_key() const;
};

/// True if the dumped tensor holds an inf or NaN, as a predicate for `DebugDumpDir::find`. Use it on the results of
/// DebugIdentity: a NaN count is always finite, and an empty tensor's summary is not. False for an inconvertible
/// tensor.
bool has_inf_or_nan(const DebugTensorDatum& datum, const DumpedTensor& tensor);

/// Returns the graph of a dump without the nodes that the debugger inserted. Only its nodes are kept.
/// Throws InvalidArgument if a name repeats or a copy node is missing.
GraphDef reconstruct_non_debug_graph_def(const GraphDef& debug_graph_def);

/// The files under a dump's root. Unrelated files are ignored, and tensors are read only when they are asked for.
class DebugDumpDir {
 public:
  /// Lists the dump under `root`. Throws NotFound if there is no such folder.
  explicit DebugDumpDir(const std::filesystem::path& root);

  /// Returns all dumped tensors, oldest first.
  const std::vector<DebugTensorDatum>& dumped_tensor_data() const { return data_; }
  /// Returns the dumped tensors for which `predicate` holds, oldest first. A positive `first_n` limits their number.
  std::vector<DebugTensorDatum> find(const std::function<bool(const DebugTensorDatum&, const DumpedTensor&)>& predicate,
                                     int first_n = 0) const;
  /// Reads each value that was dumped for one tensor, oldest first. Throws NotFound if there is none.
  std::vector<DumpedTensor> get_tensors(std::string_view node_name, int output_slot = 0,
                                        std::string_view debug_op = "DebugIdentity") const;
  /// Reads the graph that ran, with the debugger's nodes. If the dump has several, it reads the latest.
  std::optional<GraphDef> partition_graph() const;
  /// Reads a JSON object for each run, oldest first, with its `global_step` and its feeds, fetches and targets.
  std::vector<std::string> core_metadata() const;

 private:
  void add_device(const std::filesystem::path& folder);

  std::filesystem::path root_;
  std::vector<DebugTensorDatum> data_;
  std::vector<std::filesystem::path> graph_files_;
  std::vector<std::filesystem::path> metadata_files_;
};

}  // namespace symgrad::debug
