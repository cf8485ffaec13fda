#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "../tensor/memory.hpp"
#include "task.hpp"

namespace symgrad {

namespace detail {
namespace loops {
class CompiledKernel;
}

/// An operand with plain extents. Strides count elements.
struct Layout {
  DType dtype = DType::float32;
  Shape shape;
  Dims strides;
};

/// Tasks that may run in any order, on any threads.
struct Stage {
  enum class Kind { plain, check, drive };

  void (*call)(const void* closure, const Task& task);
  const void* closure;
  std::int64_t tasks;
  double cost;
  Kind kind;
  int most_parts = 1;
  bool precedes_commit = false;
  const loops::CompiledKernel* kernel = nullptr;
};

/// Bump allocation for what kernels keep until their next `prepare`. It keeps its blocks when it is cleared.
class ClosureArena {
 public:
  void* allocate(std::int64_t bytes);
  void clear() { block_ = used_ = 0; }

 private:
  std::vector<Arena> blocks_;
  std::int64_t block_ = 0;
  std::int64_t used_ = 0;
};

/// What one call of `prepare` asks for.
struct PreparedKernel {
  std::vector<Stage> stages;
  std::int64_t workspace_bytes = 0;
  std::int64_t scratch_bytes = 0;
  double flops = 0;
};

/// How many items `PrepareContext::for_ranges` gives to each call.
std::int64_t range_length(std::int64_t count, double item_cost);

}  // namespace detail

/// What `OpDef::prepare` gets. It sees shapes but no data, and describes the kernel as stages that run in order.
///
/// A stage is a function of a `Task`. It captures by value, owns nothing, and neither allocates nor starts threads.
/// How work is cut may depend on shapes only, so that any number of threads gives the same bits. Costs are rough
/// nanoseconds on one core; they decide whether threads are worth waking. An op whose outputs are all empty is
/// prepared too, so that it can check its inputs.
class PrepareContext : public NodeContext {
 public:
  /// \private
  struct Setup {
    std::span<const detail::Operand> operands;
    std::span<const detail::Layout> layouts;  // Inputs, then outputs.
    detail::PreparedKernel* kernel;
    detail::ClosureArena* closures;
    std::shared_ptr<void>* state;
    bool optimizes;
    bool is_in_place = false;
  };
  /// \private
  PrepareContext(const detail::NodeData& node, const Setup& setup) : NodeContext(node), setup_(setup) {}

  ///@{
  /// How many inputs and outputs the node has.
  int inputs() const { return static_cast<int>(setup_.operands.size()); }
  int outputs() const { return static_cast<int>(setup_.layouts.size()) - inputs(); }
  ///@}
  ///@{
  /// The dtype and the shape of an input. Every extent is known.
  DType dtype(int input) const { return setup_.layouts[input].dtype; }
  const Shape& shape(int input) const { return setup_.layouts[input].shape; }
  ///@}
  /// An input's strides, in elements. They are row-major, unless the op declares `strided_inputs`.
  const detail::Dims& strides(int input) const { return setup_.layouts[input].strides; }
  ///@{
  /// The dtype and the shape of an output.
  DType output_dtype(int output) const { return dtype(inputs() + output); }
  const Shape& output_shape(int output) const { return shape(inputs() + output); }
  ///@}
  /// An input that the shape rule read with `InferContext::ints`; every element is known. In a row phase these are
  /// still the values for the whole, so take extents from `output_shape`.
  Ints ints(int input) const { return {setup_.operands[input], static_cast<int>(shape(input).elements()), 0}; }

  /// A stage of `tasks` calls of `function(task)`, which cost `cost` together.
  template <class Function>
  void parallel(std::int64_t tasks, double cost, const Function& function) {
    add_stage(detail::Stage::Kind::plain, tasks, cost, function);
  }
  /// A stage of one call.
  template <class Function>
  void serial(double cost, const Function& function) {
    parallel(1, cost, function);
  }
  /// A stage that covers `count` items with calls of `function(task, first, last)`.
  template <class Function>
  void for_ranges(std::int64_t count, double item_cost, const Function& function) {
    const std::int64_t length = detail::range_length(count, item_cost);
    parallel(detail::ceil_div(count, length), static_cast<double>(count) * item_cost, [=](const Task& task) {
      function(task, task.index() * length, std::min(count, (task.index() + 1) * length));
    });
  }

  /// For a write: a call that runs before any variable changes. It alone may fail or allocate.
  template <class Function>
  void check(const Function& function) {
    add_stage(detail::Stage::Kind::check, 1, 0, function);
  }

  /// Reserves memory that the node's stages share during a run. Returns the offset for `Task::workspace`.
  std::int64_t workspace(std::int64_t bytes) const { return reserve(setup_.kernel->workspace_bytes, bytes); }
  /// Reserves memory for each running task. Returns the offset for `Task::scratch`; the first is 0.
  std::int64_t scratch(std::int64_t bytes) const { return reserve(setup_.kernel->scratch_bytes, bytes); }

  /// Tells the profiler how many floating-point operations the kernel does.
  void count_flops(double flops) const { setup_.kernel->flops += flops; }

  /// An array that stages may point to.
  template <class T>
  std::span<T> array(std::size_t count) const {
    static_assert(std::is_trivially_destructible_v<T>);
    T* items = static_cast<T*>(setup_.closures->allocate(static_cast<std::int64_t>(count * sizeof(T))));
    std::uninitialized_value_construct_n(items, count);
    return {items, count};
  }
  /// An object that `make()` builds once and that outlives changes of shape. Stages may point to it.
  template <class Make>
  auto& state(const Make& make) const {
    using State = decltype(make());
    if (*setup_.state == nullptr) *setup_.state = std::shared_ptr<State>(new State(make()));
    return *static_cast<State*>(setup_.state->get());
  }

 private:
  friend struct detail::ContextAccess;

  static std::int64_t reserve(std::int64_t& total, std::int64_t bytes) {
    total += detail::round_up(bytes, detail::alignment);
    return total - detail::round_up(bytes, detail::alignment);
  }

  template <class Function>
  void add_stage(detail::Stage::Kind kind, std::int64_t tasks, double cost, const Function& function) {
    static_assert(std::is_trivially_destructible_v<Function>, "a stage owns nothing: use array() or state()");
    if (tasks <= 0) return;
    const auto call = [](const void* closure, const Task& task) { (*static_cast<const Function*>(closure))(task); };
    const void* closure = new (setup_.closures->allocate(sizeof(Function))) Function(function);
    setup_.kernel->stages.push_back({call, closure, tasks, cost, kind});
  }

  Setup setup_;
};

}  // namespace symgrad
