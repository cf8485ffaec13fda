// How the debugger sees the values of a run: a pass puts a probe behind each node that is watched.
//
// Readers take a value from its probe, so no pass can fuse or fold across one. Each probe waits for the one before it,
// so they fire in the order of the user's graph, on the calling thread, and all before the commit.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "../../compiler/prune.hpp"
#include "../../cpu/float_mode.hpp"

namespace symgrad::detail {

/// What one probe shows. The tensors are borrowed for the call.
struct Observation {
  /// The user's node.
  const NodeData& node;
  /// Which of its outputs `values` are. What is written to those is what their readers get.
  std::span<const std::int64_t> slots;
  std::span<const Tensor> values;
  /// In a replay, the node's inputs. One whose elements the node ignores is a default Tensor.
  std::span<const Tensor> inputs;
};

inline Tensor borrow_bytes(DType dtype, const Shape& shape, const std::byte* data) {
  return TensorAccess::adopt(dtype, shape, {std::shared_ptr<void>(), const_cast<std::byte*>(data)});
}

/// Sees the values of one run.
class Observer {
 public:
  virtual ~Observer() = default;

  /// Called at the start of a run, before its feeds and variables are shown.
  virtual void begin() {}
  /// Shows a feed or a variable that is watched; `tensor` is null for a variable that has no value. In a replay, the
  /// run uses the result instead, if there is one.
  virtual std::optional<Tensor> see_argument(Value value, const Tensor* tensor) = 0;
  virtual void see(const Observation& observation) = 0;
};

/// While it lives, the probes that run on this thread report to `observer`, in the floating-point mode
/// that the thread had before `kernels`.
class ObserverScope {
 public:
  ObserverScope(Observer* observer, const FloatMode& kernels);
  ~ObserverScope();
  ObserverScope(const ObserverScope&) = delete;
  ObserverScope& operator=(const ObserverScope&) = delete;

  void show(const Observation& observation) const;

 private:
  Observer* observer_;
  const FloatMode& kernels_;
  const ObserverScope* outer_;
};

/// Adds the probes that `request` asks for to its program, whose writes are chained. A replay gets no commits.
/// Returns true if some are in bodies, which the passes would take apart.
bool add_probes(Program& program, const Request& request);

/// The bodies in which a node runs other nodes of the user's graph. An update's formula is no such body.
std::vector<const Body*> running_bodies(const NodeData& node);

}  // namespace symgrad::detail
