#include "custom_op.hpp"

#include <array>
#include <cstring>

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

constexpr int most_element_operands = 3;
constexpr int64_t elements_per_call = 256;

// Whatever a user's function throws becomes an error that names the node and its line.
template <class Function>
void call_users(const Task& task, const Function& function) {
  try {
    function();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    task.fail("its kernel failed: {}", error.what());
  } catch (...) {
    task.fail("its kernel threw something that is no std::exception");
  }
}

std::span<const Layout> kept_layouts(const PrepareContext& c) {
  const std::span<Layout> layouts = c.array<Layout>(c.inputs() + c.outputs());
  for (int i = 0; i < c.inputs(); ++i) layouts[i] = {c.dtype(i), c.shape(i), c.strides(i)};
  for (int i = 0; i < c.outputs(); ++i) layouts[c.inputs() + i] = {c.output_dtype(i), c.output_shape(i), {}};
  return layouts;
}

// Copies the elements of an operand that meet the elements of the result from `first` on.
void repeat_elements(const Layout& operand, const std::byte* data, const Shape& result, int64_t first, int64_t count,
                     std::byte* out) {
  const int64_t size = size_of(operand.dtype);
  for (int64_t i = 0; i < count; ++i) {
    int64_t rest = first + i;
    int64_t offset = 0;
    for (int axis = -1; axis >= -operand.shape.rank(); --axis) {
      if (operand.shape[axis] > 1) offset += rest % result[axis] * operand.strides[operand.shape.rank() + axis];
      rest /= result[axis];
    }
    std::memcpy(out + i * size, data + offset * size, size);
  }
}

// It is no map, which would be fused, because the loop of a map also runs on padding, and must not fail.
void prepare_elements(PrepareContext& c, const ElementLoop* loop) {
  const std::span<const Layout> layouts = kept_layouts(c);
  const int inputs = c.inputs();
  const int64_t size = size_of(c.dtype(0));
  const int64_t elements = c.output_shape(0).elements();
  c.scratch(inputs * elements_per_call * size);
  c.for_ranges(elements, 5, [=](const Task& task, int64_t first, int64_t last) {
    for (; first < last; first += elements_per_call) {
      const int64_t count = std::min(elements_per_call, last - first);
      std::array<const void*, most_element_operands> operands = {};
      for (int i = 0; i < inputs; ++i) {
        const bool is_whole = layouts[i].shape.elements() == elements;
        std::byte* repeated = task.scratch(i * elements_per_call * size);
        if (!is_whole) repeat_elements(layouts[i], task.input(i), layouts.back().shape, first, count, repeated);
        operands[i] = is_whole ? task.input(i) + first * size : repeated;
      }
      call_users(task, [&] { (*loop)(layouts[0].dtype, operands.data(), task.output(0) + first * size, count); });
    }
  });
}

}  // namespace

OpDef make_elementwise_op(std::string name, int operands, ElementLoop loop) {
  constexpr std::array<const char*, most_element_operands> signatures = {
      "x: T -> output: T; T: float", "x: T, y: T -> output: T; T: float", "x: T, y: T, z: T -> output: T; T: float"};
  return {.name = std::move(name),
          .signature = signatures.at(operands - 1),
          .infer = broadcast_inputs,
          .prepare = [loop = std::move(loop)](PrepareContext& c) { prepare_elements(c, &loop); }};
}

}  // namespace detail

const detail::Layout& KernelCall::layout_of(int i, bool is_output) const {
  const auto count = is_output ? std::ssize(layouts_) - inputs_ : inputs_;
  if (i < 0 || i >= count)
    throw InvalidArgument(fmt::format("it asks for {} {} of {}", is_output ? "output" : "input", i, count));
  return layouts_[(is_output ? inputs_ : 0) + i];
}

std::size_t KernelCall::count_of(int i, bool is_output, DType wanted) const {
  const char* side = is_output ? "output" : "input";
  const detail::Layout& layout = layout_of(i, is_output);
  if (layout.dtype != wanted) {
    throw InvalidArgument(
        fmt::format("it takes {} {} as {}, not {}", side, i, to_string(wanted), to_string(layout.dtype)));
  }
  if (!is_output && !node_.node_data().reads_data(i)) {
    throw InvalidArgument(fmt::format("it reads input {}, which only the shape rule may read", i));
  }
  return layout.shape.elements();
}

std::function<void(PrepareContext&)> plain_kernel(std::function<void(const KernelCall&)> function) {
  return [function = std::move(function)](PrepareContext& c) {
    const std::span<const detail::Layout> layouts = detail::kept_layouts(c);
    double cost = 100;
    for (const detail::Layout& layout : layouts) cost += static_cast<double>(layout.shape.elements());
    c.serial(cost,
             [call = &function, node = NodeContext(c.node_data()), layouts, inputs = c.inputs()](const Task& task) {
               detail::call_users(task, [&] { (*call)(KernelCall(task, node, layouts, inputs)); });
             });
  };
}

}  // namespace symgrad
