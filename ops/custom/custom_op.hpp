// Short ways to write the kernel of an op outside the library. `symgrad/xtensor.hpp` adds `array_kernel`.
#pragma once

#include <concepts>
#include <functional>
#include <span>
#include <string>
#include <utility>

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad {

/// What a plain kernel gets: the whole of its inputs and outputs, row-major, for the length of the call.
class KernelCall {
 public:
  /// \private
  KernelCall(const Task& task, const NodeContext& node, std::span<const detail::Layout> layouts, int inputs)
      : task_(task), node_(node), layouts_(layouts), inputs_(inputs) {}

  ///@{
  /// The dtype or shape of an input or an output.
  DType dtype(int input) const { return layout_of(input, false).dtype; }
  const Shape& shape(int input) const { return layout_of(input, false).shape; }
  DType output_dtype(int output) const { return layout_of(output, true).dtype; }
  const Shape& output_shape(int output) const { return layout_of(output, true).shape; }
  ///@}
  /// How many inputs the node has.
  int inputs() const { return inputs_; }

  /// The elements of an input. A wrong `T` is an error.
  template <Element T>
  std::span<const T> input(int i) const {
    const std::size_t count = count_of(i, false, dtype_of<T>);
    return {task_.input<T>(i), count};
  }
  /// The elements of an output, all of which the kernel must write. A wrong `T` is an error.
  template <Element T>
  std::span<T> output(int i) const {
    const std::size_t count = count_of(i, true, dtype_of<T>);
    return {task_.output<T>(i), count};
  }
  /// The node's attr, or its default.
  template <class T>
  decltype(auto) attr(std::string_view name) const {
    return node_.attr<T>(name);
  }

 private:
  const detail::Layout& layout_of(int i, bool is_output) const;
  std::size_t count_of(int i, bool is_output, DType wanted) const;

  const Task& task_;
  NodeContext node_;
  std::span<const detail::Layout> layouts_;
  int inputs_;
};

/// Makes an `OpDef::prepare` that calls `function` once in each run, on one thread. The function may allocate. If it
/// throws, the run fails with an error that names the node and its line, and changes nothing.
std::function<void(PrepareContext&)> plain_kernel(std::function<void(const KernelCall&)> function);

namespace detail {

/// Writes `count` results from as many elements of each operand.
using ElementLoop = std::function<void(DType dtype, const void* const* operands, void* results, std::int64_t count)>;

OpDef make_elementwise_op(std::string name, int operands, ElementLoop loop);

template <class Function, std::size_t... Operand>
OpDef make_elementwise_op(std::string name, Function function, std::index_sequence<Operand...> /*operands*/) {
  const auto loop = [function](DType dtype, const void* const* operands, void* results, std::int64_t count) {
    with_float(dtype, [&]<class T>(T) {
      for (std::int64_t i = 0; i < count; ++i) {
        static_cast<T*>(results)[i] = static_cast<T>(function(static_cast<const T*>(operands[Operand])[i]...));
      }
    });
  };
  return make_elementwise_op(std::move(name), sizeof...(Operand), loop);
}

}  // namespace detail

/// Makes an op on float32 or float64 that applies `function`, of one to three numbers, to each element of operands that
/// broadcast. Several threads may call the function at once. Keep the result in a static: it must outlive its graphs.
template <class Function>
OpDef elementwise_op(std::string name, Function function) {
  constexpr std::size_t operands = std::invocable<Function, double>           ? 1
                                   : std::invocable<Function, double, double> ? 2
                                                                              : 3;
  return detail::make_elementwise_op(std::move(name), std::move(function), std::make_index_sequence<operands>());
}

}  // namespace symgrad
