// Branches and loops. A Scan and a While both become ONNX's Loop, whose step takes its number, the condition and the
// carries, and gives the next condition, the next carries and a row of each stack.
#include <algorithm>

#include "../../../../autodiff/graph/add_node.hpp"
#include "../../../../autodiff/graph/core_ops.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/control/if_builder.hpp"
#include "../../../../ops/control/scan_builder.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../lowerer.hpp"
#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {
namespace {

using Build = std::function<Outputs(const Outputs&)>;

// A body with an argument for each input. The first `varying` change from step to step, and the rest are captures, of
// which the body has its own copy if they are constants.
Body body_on(const Outputs& inputs, int varying, const Build& build) {
  std::vector<ValueType> types;
  for (const Output& input : inputs) types.push_back(type_of(input));
  for (int i = 0; i < varying; ++i) types[i].values.clear();
  return lowered_body(types, [&](Outputs arguments) {
    Graph graph = arguments[0].graph();
    Handles::graph(graph).origin = Handles::value(inputs[0]).node->origin;
    for (std::size_t i = varying; i < inputs.size(); ++i) {
      const Tensor* constant = constant_of(inputs[i]);
      if (constant != nullptr && constant->size() <= ValueType::most_values) arguments[i] = graph.constant(*constant);
    }
    return build(arguments);
  });
}

Outputs inlined(const Body& body, const Graph& graph, const Outputs& arguments) {
  return InlinedBody(graph, body, arguments).results();
}

Outputs lower_if(const Call& c) {
  const NodeContext node(Handles::node(c.node));
  Outputs inputs = c.in;
  inputs.erase(inputs.begin() + 1, inputs.begin() + first_if_capture);
  if (constant_of(inputs[0]) != nullptr) {
    return inlined(branch_of(node, is_uniformly(inputs[0], 1)), c.node.graph(), {inputs.begin() + 1, inputs.end()});
  }
  const auto branch = [&](bool taken) {
    return body_on(inputs, 1, [&](const Outputs& arguments) {
      return inlined(branch_of(node, taken), arguments[0].graph(), {arguments.begin() + 1, arguments.end()});
    });
  };
  const Body then = branch(true);
  const Body otherwise = branch(false);
  return onnx_control(inputs, 1, node.node_data().outputs, then, &otherwise);
}

// Our first carry is the condition. The others are followed by the number of steps taken.
Outputs lower_while(const Call& c) {
  const int last = ScanLayout(NodeContext(Handles::node(c.node))).first_capture;
  Outputs inputs = c.in;
  inputs.insert(inputs.begin() + last, c.node.graph().constant(std::int64_t{0}));
  const Body step = body_on(inputs, last + 1, [&](Outputs arguments) {
    const Output taken = arguments[last] + 1;
    arguments.erase(arguments.begin() + last);
    Outputs results = inlined(*c.node.attr<BodyPointer>("body"), taken.graph(), arguments);
    results.push_back(taken);
    return results;
  });
  const NodeItems<const ValueType>& types = Handles::node(c.node).outputs;
  Outputs outputs = onnx_control(inputs, last + 1, {types.begin() + 1, types.end()}, step);
  outputs.insert(outputs.begin(), c.node.graph().constant(false));
  return outputs;
}

/// Computes a step's dynamic extents outside the loop, from the shapes and elements of the loop's inputs and their
/// broadcasts. A Loop that takes no steps cannot infer the extents of its stacks.
class OuterExtents {
 public:
  OuterExtents(const Outputs& inputs, const Body& step) : steps_(inputs[0]) {
    for (const Output& input : inputs) {
      for (int axis = 0; axis < rank_of(input); ++axis) {
        const Extent extent = type_of(input).shape[axis];
        if (!extent.is_known() && !find(extent)) found_.emplace_back(extent, dim(input, axis));
      }
      const std::vector<Extent>& elements = type_of(input).values;
      for (int i = 0; i < std::ssize(elements); ++i) {
        if (elements[i].is_opaque() || find(elements[i])) continue;
        found_.emplace_back(elements[i], gather(reshape(as_int64(input), {-1}), i));
      }
    }
    for (const NodeData& node : step.graph->nodes) {
      if (node.dependence.broadcasts) add_broadcasts(node);
    }
  }

  /// The shape to reshape a stack to, if the loop may take no steps and the shape can be computed.
  std::optional<Output> shape_of_stack(const Extents& shape) const {
    if (known_less(0, shape[0]) || product(shape, 1).is_known()) return {};
    std::vector<Input> extents = {steps_};
    for (int axis = 1; axis < shape.size(); ++axis) {
      const std::optional<Input> extent = find(shape[axis]);
      if (!extent) return {};
      extents.push_back(*extent);
    }
    return ShapeInput(extents).output_in(steps_.graph());
  }

 private:
  std::optional<Input> find(Extent extent) const {
    if (extent.is_known()) return extent.value();
    const auto entry = std::ranges::find(found_, extent, &std::pair<Extent, Output>::first);
    return entry != found_.end() ? std::optional<Input>(entry->second) : std::nullopt;
  }

  void add_broadcasts(const NodeData& map) {
    const Extents& shape = map.outputs[0].shape;
    for (int back = 1; back <= shape.size(); ++back) {
      if (find(shape[shape.size() - back])) continue;
      std::optional<Output> common = Input(1).output_like(steps_);
      for (const Value input : map.inputs) {
        const Extents& own = input.type().shape;
        const std::optional<Input> extent = find(back <= own.size() ? own[own.size() - back] : 1);
        common = extent && common ? std::optional(where(equal(*common, 1), *extent, *common)) : std::nullopt;
      }
      if (common) found_.emplace_back(shape[shape.size() - back], *common);
    }
  }

  Output steps_;
  std::vector<std::pair<Extent, Output>> found_;
};

Outputs lower_scan(const Call& c) {
  const ScanLayout layout{NodeContext(Handles::node(c.node))};
  const bool is_reversed = c.node.attr<bool>("reverse");
  Outputs inputs = c.in;
  inputs.insert(inputs.begin() + 1, c.node.graph().constant(true));
  inputs.push_back(c.in[0]);
  const Body step = body_on(inputs, layout.first_slice + 1, [&](Outputs arguments) {
    const Output continues = arguments[1];
    if (is_reversed) arguments[0] = arguments.back() - 1 - arguments[0];
    arguments.pop_back();
    arguments.erase(arguments.begin() + 1);
    for (int i = layout.first_slice; i < layout.first_capture; ++i) arguments[i] = gather(arguments[i], arguments[0]);
    Outputs results = inlined(*c.node.attr<BodyPointer>("body"), continues.graph(), arguments);
    results.insert(results.begin(), continues);
    return results;
  });
  const OuterExtents extents(c.in, step);
  std::vector<ValueType> types = Handles::node(c.node).outputs;
  std::vector<std::optional<Output>> shapes(types.size());
  for (std::size_t i = layout.carries; i < types.size(); ++i) {
    shapes[i] = extents.shape_of_stack(types[i].shape);
    if (shapes[i]) types[i].shape = to_extents(to_shape(types[i].shape));  // Fresh symbols, until the Reshape below.
  }
  Outputs outputs = onnx_control(inputs, layout.first_slice + 1, types, step);
  for (std::size_t i = layout.carries; i < types.size(); ++i) {
    const ValueType& type = Handles::node(c.node).outputs[i];
    if (shapes[i])
      outputs[i] = onnx_node("Reshape", {outputs[i], *shapes[i]}, {type}, {{"allowzero", std::int64_t{1}}})[0];
    if (is_reversed) outputs[i] = reverse(outputs[i], {0});
  }
  return outputs;
}

}  // namespace

std::span<const NamedLowering> control_lowerings() {
  static const NamedLowering table[] = {{"If", lower_if}, {"While", lower_while}, {"Scan", lower_scan}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
