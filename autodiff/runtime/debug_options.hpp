// The watches of a run, as plain data. The functions of symgrad::debug fill them in.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "../tensor/tensor.hpp"

namespace symgrad {

namespace detail {
class Observer;
struct Request;
}  // namespace detail

namespace debug {

/// What a debug op made of one value of a run.
struct WatchedTensor {
  ///@{
  /// The value that was watched.
  std::string node_name;
  int output_slot;
  ///@}
  /// Such as "DebugIdentity".
  std::string debug_op;
  /// The debug op's result, which may be kept.
  Tensor tensor;
};

/// Called on the thread of the run, before any variable changes. What it throws fails the run. It may `read` the
/// variables of the Session that is running, but must not run or change it.
using WatchCallback = std::function<void(const WatchedTensor&)>;

/// One watch.
struct DebugTensorWatch {
  /// Or "*" for every tensor that has no watch of its own.
  std::string node_name;
  ///@{
  /// As in `TensorWatchOptions`.
  int output_slot;
  std::vector<std::string> debug_ops;
  std::vector<std::string> debug_urls;
  bool tolerate_debug_op_creation_failures;
  WatchCallback callback;
  ///@}
};

/// The watches of a run. Of two watches on one tensor, the later replaces the earlier.
struct DebugOptions {
  /// In the order in which they were added.
  std::vector<DebugTensorWatch> debug_tensor_watch_opts = {};
  /// Goes into the dump's metadata.
  std::int64_t global_step = 0;
  /// Starts the count of dumped bytes again before the run.
  bool reset_disk_byte_usage = false;
  /// \private
  /// Set with each watch, so that only programs which watch link the code for dumps.
  std::unique_ptr<detail::Observer> (*make_observer)(const DebugOptions&, detail::Request&) = nullptr;
};

}  // namespace debug
}  // namespace symgrad
