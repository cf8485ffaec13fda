// Watching the tensors of a run. These functions only edit the RunOptions; the run checks and applies the watches.
//
// A watch sees a value of the user's graph, whatever the compiler would fuse or fold, each time that it is computed.
// A watch on a value that the run does not need is ignored.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "../runtime/session.hpp"

namespace symgrad::debug {

/// Options of `add_debug_tensor_watch`.
struct TensorWatchOptions {
  /// Which output of the node.
  int output_slot = 0;
  /// "DebugIdentity" gives the tensor, "DebugNanCount" the number of its NaNs, and "DebugNumericSummary" a vector of
  /// counts and moments. Attrs go in brackets, as in "DebugNumericSummary(mute_if_healthy=true;upper_bound=1e4)".
  std::vector<std::string> debug_ops = {"DebugIdentity"};
  /// Each is "file://" and the folder of a dump. A watch with neither a URL nor a callback is ignored.
  std::vector<std::string> debug_urls = {};
  /// Skips a debug op that is unknown or does not take the tensor's dtype, instead of failing the run.
  bool tolerate_debug_op_creation_failures = false;
  /// Goes into the dump's metadata. The last watch that is added sets it for all.
  std::int64_t global_step = -1;
  /// Gets the result of each debug op.
  WatchCallback callback = {};
};

/// Options of `watch_graph`. A tensor is watched if every pattern that is not empty matches.
///
/// Patterns are RE2's, and must match at the start: "dense/" selects a scope, and "loss$" one name.
struct WhitelistOptions {
  ///@{
  /// As in `TensorWatchOptions`.
  std::vector<std::string> debug_ops = {"DebugIdentity"};
  std::vector<std::string> debug_urls = {};
  ///@}
  /// Matches the node's name, with its scopes.
  std::string node_name_regex_whitelist = {};
  /// Matches the op type, such as "MatMul".
  std::string op_type_regex_whitelist = {};
  /// Matches the dtype, such as "float32". The dtype of a variable or a write ends in "_ref".
  std::string tensor_dtype_regex_whitelist = {};
  ///@{
  /// As in `TensorWatchOptions`.
  bool tolerate_debug_op_creation_failures = false;
  std::int64_t global_step = -1;
  ///@}
  /// Before each run, resets the count of dumped bytes, which TFDBG_DISK_BYTES_LIMIT caps.
  bool reset_disk_byte_usage = false;
  /// Gets the result of each debug op.
  WatchCallback callback = {};
};

/// Options of `watch_graph_with_blacklists`. A tensor is left out if any pattern that is not empty matches.
struct BlacklistOptions {
  ///@{
  /// As in `WhitelistOptions`.
  std::vector<std::string> debug_ops = {"DebugIdentity"};
  std::vector<std::string> debug_urls = {};
  std::string node_name_regex_blacklist = {};
  std::string op_type_regex_blacklist = {};
  std::string tensor_dtype_regex_blacklist = {};
  bool tolerate_debug_op_creation_failures = false;
  std::int64_t global_step = -1;
  bool reset_disk_byte_usage = false;
  WatchCallback callback = {};
  ///@}
};

/// Watches one output of a node. The name "*" stands for every tensor that has no watch of its own.
void add_debug_tensor_watch(RunOptions& run_options, std::string_view node_name, const TensorWatchOptions& options);

/// Watches the tensors that the graph has now, those in loops and branches too. A bad pattern is an InvalidArgument.
void watch_graph(RunOptions& run_options, const Graph& graph, const WhitelistOptions& options,
                 Location = Location::here());
/// Watches the tensors that no pattern matches. In other respects it is like `watch_graph`.
void watch_graph_with_blacklists(RunOptions& run_options, const Graph& graph, const BlacklistOptions& options,
                                 Location = Location::here());

}  // namespace symgrad::debug
