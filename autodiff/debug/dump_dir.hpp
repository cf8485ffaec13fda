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

/// One dumped tensor, as far as the path of its file tells.
struct DebugTensorDatum {
  /// With its scopes, as in "dense/weight".
  std::string node_name;
  /// Which output of that node.
  int output_slot;
  /// What was made of the tensor, such as "DebugIdentity".
  std::string debug_op;
  /// In microseconds since 1970.
  std::int64_t timestamp;
  /// The file, under the root that `DebugDumpDir` was given.
  std::filesystem::path file_path;

  /// Reads the file, on each call.
  DumpedTensor get_tensor() const;
  /// "node:slot".
  std::string tensor_name() const;
  /// "node:slot:DebugOp".
  std::string watch_key() const;
};

/// A predicate for `DebugDumpDir::find`. It tests the dumped tensor, so use it on those of DebugIdentity: a count of
/// NaNs is finite, and the summary of an empty tensor is not. False for an inconvertible tensor.
bool has_inf_or_nan(const DebugTensorDatum& datum, const DumpedTensor& tensor);

/// The graph of a dump without the nodes that the debugger inserted. Only its nodes are kept.
/// Throws InvalidArgument if a name repeats or a copy node is missing.
GraphDef reconstruct_non_debug_graph_def(const GraphDef& debug_graph_def);

/// The files under a dump's root. Stray ones are ignored, and tensors are read only when they are asked for.
class DebugDumpDir {
 public:
  /// Throws NotFound if there is no such folder.
  explicit DebugDumpDir(const std::filesystem::path& root);

  /// In the order of time.
  const std::vector<DebugTensorDatum>& dumped_tensor_data() const { return data_; }
  /// Those for which `predicate` holds, in the order of time; only the first `first_n` if that is positive.
  std::vector<DebugTensorDatum> find(const std::function<bool(const DebugTensorDatum&, const DumpedTensor&)>& predicate,
                                     int first_n = 0) const;
  /// Each value that was dumped for one tensor, in the order of time. Throws NotFound if there is none.
  std::vector<DumpedTensor> get_tensors(std::string_view node_name, int output_slot = 0,
                                        std::string_view debug_op = "DebugIdentity") const;
  /// The graph that ran, with the debugger's nodes. Of several, the latest.
  std::optional<GraphDef> partition_graph() const;
  /// For each run, in order, a JSON object with its `global_step` and the names of its feeds, fetches and targets.
  std::vector<std::string> core_metadata() const;

 private:
  void add_device(const std::filesystem::path& folder);

  std::filesystem::path root_;
  std::vector<DebugTensorDatum> data_;
  std::vector<std::filesystem::path> graph_files_;
  std::vector<std::filesystem::path> metadata_files_;
};

}  // namespace symgrad::debug
