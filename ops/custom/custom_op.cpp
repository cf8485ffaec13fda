#include "custom_op.hpp"

#include <array>

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

constexpr int most_element_operands = 3;

// Whatever a user's function throws becomes an error that names the node and its line.
template <class Function>
void call_user_code(const NodeData& node, const Function& function) {
  try {
    function();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw_for_node(node, fmt::format("its kernel failed: {}", error.what()));
  } catch (...) {
    throw_for_node(node, "its kernel threw something that is no std::exception");
  }
}

std::span<const Layout> kept_layouts(const PrepareContext& c) {
  const std::span<Layout> layouts = c.array<Layout>(c.inputs() + c.outputs());
  for (int i = 0; i < c.inputs(); ++i) layouts[i] = {c.dtype(i), c.shape(i), c.strides(i)};
  for (int i = 0; i < c.outputs(); ++i) layouts[c.inputs() + i] = {c.output_dtype(i), c.output_shape(i), {}};
  return layouts;
}

// A broadcast scalar is stored as only `map_lanes` copies, so with one the user's loop gets that many elements at a
// time.
void apply_user_loop(const MapInstruction& op, const MapSlot* in, std::byte* out, int64_t count) {
  const NodeData& node = *op.node;
  const DType dtype = node.outputs[0].dtype;
  const bool has_scalars = std::any_of(in, in + node.input_count(), [](MapSlot slot) { return slot.mask == 0; });
  const int64_t length = has_scalars ? map_lanes : count;
  for (int64_t first = 0; first < count; first += length) {
    std::array<const void*, most_element_operands> operands = {};
    for (int i = 0; i < node.input_count(); ++i) operands[i] = in[i].at<std::byte>(first * size_of(dtype));
    call_user_code(node, [&] {
      (*static_cast<const ElementLoop*>(op.function))(dtype, operands.data(), out + first * size_of(dtype),
                                                      std::min(length, count - first));
    });
  }
}

}  // namespace

OpDef make_elementwise_op(std::string name, int operands, ElementLoop loop) {
  constexpr std::array<const char*, most_element_operands> signatures = {
      "x: T -> output: T; T: float", "x: T, y: T -> output: T; T: float", "x: T, y: T, z: T -> output: T; T: float"};
  const auto map = [loop = std::move(loop)](const NodeContext& c) {
    const NodeData& node = c.node_data();
    return MapInstruction{
        .name = node.op->name.c_str(), .loop = apply_user_loop, .cost = 5, .node = &node, .function = &loop};
  };
  return {.name = std::move(name),
          .signature = signatures.at(operands - 1),
          .infer = broadcast_inputs,
          .engine = Engine{.map = map}};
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
               detail::call_user_code(node.node_data(), [&] { (*call)(KernelCall(task, node, layouts, inputs)); });
             });
  };
}

}  // namespace symgrad
