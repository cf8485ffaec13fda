#pragma once

#include "../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// Working memory for a kernel that takes `count` large items, such as matrices or lines to sort, one at a time.
///
/// Scratch is reserved on every thread, which wastes memory if there are fewer items than threads. So a few items each
/// get a part of the workspace instead.
class ItemMemory {
 public:
  static constexpr std::int64_t least_in_scratch = 16;

  ItemMemory(const PrepareContext& c, std::int64_t count, std::int64_t bytes)
      : is_scratch_(count >= least_in_scratch),
        stride_(round_up(bytes, alignment)),
        offset_(is_scratch_ ? c.scratch(stride_) : c.workspace(count * stride_)) {}

  /// The memory of a task whose range of items starts at `first`.
  template <class T = std::byte>
  T* of(const Task& task, std::int64_t first) const {
    return is_scratch_ ? task.scratch<T>(offset_) : task.workspace<T>(offset_ + first * stride_);
  }

 private:
  bool is_scratch_;
  std::int64_t stride_, offset_;
};

}  // namespace symgrad::detail
