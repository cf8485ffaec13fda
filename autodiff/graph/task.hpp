#pragma once

#include <cstddef>
#include <cstdint>

#include "infer_context.hpp"

namespace symgrad {

namespace detail {

struct ContextAccess;
class CallTimer;
class ThreadPool;
class VariableStorage;

/// An operand's address, relative to pointers that may change from run to run.
struct Address {
  static constexpr int tile_memory = -1;  // As a base: the running thread's memory for the values of one tile.

  int base = 0;
  std::int64_t offset = 0;
  std::int64_t tile_step = 0;
};

/// What the tasks of one thread have in common.
struct TaskFrame {
  std::byte* const* bases = nullptr;
  VariableStorage* const* storages = nullptr;  // For each base, null unless it is a variable.
  std::byte* tile_memory = nullptr;
  std::byte* scratch = nullptr;
  std::int64_t tile = 0;
  ThreadPool* pool = nullptr;
  int part = 0;
  int parts = 1;
  CallTimer* timer = nullptr;  // Set while the profiler records.
};

}  // namespace detail

/// What a kernel gets while it runs: its memory, and which piece of the work to do.
class Task {
 public:
  /// \private
  Task(const detail::TaskFrame& frame, const detail::NodeData& node, const detail::Address* operands, int inputs,
       std::int64_t index)
      : frame_(frame), node_(node), operands_(operands), inputs_(inputs), index_(index) {}

  /// The number of this task within its stage.
  std::int64_t index() const { return index_; }
  /// Which of the task's `parts()` to do.
  int part() const { return frame_.part; }
  /// A power of two. It is 1 in the kernels of users' ops.
  int parts() const { return frame_.parts; }

  /// The first element of an input.
  template <class T = std::byte>
  const T* input(int i) const {
    return at<T>(operands_[i]);
  }
  /// The first element of an output, which is row-major and starts with any contents.
  template <class T = std::byte>
  T* output(int i) const {
    return at<T>(operands_[inputs_ + i]);
  }

  /// Memory that all stages of the node share. `offset` comes from `PrepareContext::workspace`.
  template <class T = std::byte>
  T* workspace(std::int64_t offset) const {
    return reinterpret_cast<T*>(at<std::byte>(operands_[-1]) + offset);
  }
  /// Memory for this task alone. `offset` comes from `PrepareContext::scratch`.
  template <class T = std::byte>
  T* scratch(std::int64_t offset = 0) const {
    return reinterpret_cast<T*>(frame_.scratch + offset);
  }

  /// Throws InvalidArgument with the op, the node and the user's line.
  template <class... Arguments>
  [[noreturn]] void fail(fmt::format_string<Arguments...> cause, Arguments&&... arguments) const {
    detail::throw_for_node(node_, fmt::format(cause, std::forward<Arguments>(arguments)...));
  }

 private:
  friend struct detail::ContextAccess;

  template <class T>
  T* at(const detail::Address& address) const {
    std::byte* base = address.base == detail::Address::tile_memory
                          ? frame_.tile_memory + address.offset
                          : frame_.bases[address.base] + address.offset + frame_.tile * address.tile_step;
    return reinterpret_cast<T*>(base);
  }

  const detail::TaskFrame& frame_;
  const detail::NodeData& node_;
  const detail::Address* operands_;  // The workspace, then from index 0 the inputs and the outputs.
  int inputs_;
  std::int64_t index_;
};

}  // namespace symgrad
