#include "add_node.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "../tensor/hash.hpp"
#include "core_ops.hpp"
#include "origin_scope.hpp"
#include "scratch_list.hpp"
#include "short_floats.hpp"

namespace symgrad::detail {
namespace {

using Argument = Signature::Argument;

std::string list_of(const std::vector<DType>& dtypes) {
  std::string text;
  for (const DType dtype : dtypes) {
    if (!text.empty()) text += dtype == dtypes.back() ? " or " : ", ";
    text += to_string(dtype);
  }
  return text;
}

void check_attrs(const NodeData& node) {
  for (const Attr& attr : node.attrs) {
    if (attr.name == widens_attr && node.op->engine->widens_inputs != 0) continue;
    const auto declared = std::ranges::find(node.op->attrs, attr.name, &Attr::name);
    if (declared == node.op->attrs.end()) throw_for_node(node, fmt::format("there is no attr \"{}\"", attr.name));
    if (declared->value.index() != attr.value.index()) throw_wrong_attr_type(node, attr.name);
  }
  for (const Attr& declared : node.op->attrs) {
    if (declared.required && std::ranges::find(node.attrs, declared.name, &Attr::name) == node.attrs.end()) {
      throw_for_node(node, fmt::format("the attr \"{}\" is missing", declared.name));
    }
  }
}

// The dtype for which an input stands in the op's signature.
DType dtype_of_input(const NodeData& node, int input) {
  const DType dtype = node.inputs[input].type().dtype;
  return is_short_float(dtype) && widens_inputs(node) ? DType::float32 : dtype;
}

// The first input that has this type variable, or -1.
int first_input_with(const NodeData& node, const std::string& variable) {
  for (int i = 0; i < node.input_count(); ++i) {
    if (node.op->signature.input_at(i, node.input_count()).variable == variable) return i;
  }
  return -1;
}

// True if all the floats that go into `value` are constants.
bool is_made_of_numbers(Value value) {
  std::vector<Value> pending = {value};
  std::unordered_set<const NodeData*> seen;
  while (!pending.empty()) {
    const Value next = pending.back();
    pending.pop_back();
    if (constant_of(next) != nullptr || !seen.insert(next.node).second) continue;
    const std::size_t before = pending.size();
    for (const Value input : next.node->inputs) {
      if (is_float(input.type().dtype)) pending.push_back(input);
    }
    if (pending.size() == before) return false;
  }
  return true;
}

// A cast would keep the rounding of numbers that have already become float32.
std::string_view advice_on_dtypes(Value a, Value b) {
  if (b.type().dtype == DType::float32) std::swap(a, b);
  if (a.type().dtype != DType::float32 || b.type().dtype != DType::float64 || !is_made_of_numbers(a))
    return "nothing converts silently, so cast one of them";
  return "C++ numbers are rounded to float32 where no operand has a dtype, as in where(c, 0.1, 0.2). To keep their "
         "digits, give one as a float64 constant: where(c, Tensor::scalar<double>(0.1), 0.2)";
}

void check_input_dtypes(const NodeData& node, std::span<const Operand> operands) {
  for (int i = 0; i < node.input_count(); ++i) {
    const Argument& argument = node.op->signature.input_at(i, node.input_count());
    const DType dtype = dtype_of_input(node, i);
    if (!argument.allows(dtype)) {
      const std::string allowed = list_of(argument.dtypes());
      throw_for_node(node, fmt::format("{} must be {}, not {}", argument.name, allowed, to_string(dtype)), operands);
    }
    if (argument.variable.empty() || argument.is_list) continue;
    const bool continues = i > 0 && &node.op->signature.input_at(i - 1, node.input_count()) == &argument;
    const int other = continues ? i - 1 : first_input_with(node, argument.variable);
    const DType first = dtype_of_input(node, other);
    if (first == dtype) continue;
    throw_for_node(node,
                   fmt::format("the dtypes differ ({} and {}); {}", to_string(first), to_string(dtype),
                               advice_on_dtypes(node.inputs[other], node.inputs[i])),
                   operands);
  }
}

// Calls `visit(dtype, count)` for each run of outputs that belongs to `argument`.
template <class Visit>
void visit_outputs(const NodeData& node, const Argument& argument, const Visit& visit) {
  const int source = argument.variable.empty() ? -1 : first_input_with(node, argument.variable);
  if (argument.is_list && source < 0) {
    for (const DType dtype : get_attr<std::vector<DType>>(node, argument.variable)) visit(dtype, 1);
    return;
  }
  if (argument.is_list) {
    const int count = node.op->signature.repeats(node.input_count()).value_or(0);
    for (int i = 0; i < count; ++i) visit(node.inputs[source + i].type().dtype, 1);
    return;
  }
  const DType dtype = argument.variable.empty() ? argument.dtypes()[0]
                      : source >= 0             ? dtype_of_input(node, source)
                                                : get_attr<DType>(node, argument.variable);
  if (!argument.allows(dtype)) {
    throw_for_node(
        node, fmt::format("{} must be {}, not {}", argument.variable, list_of(argument.dtypes()), to_string(dtype)));
  }
  constexpr std::int64_t most_outputs = 1 << 20;
  const auto count = argument.count.empty() ? 1 : get_attr<std::int64_t>(node, argument.count);
  if (count < 0 || count > most_outputs) {
    throw_for_node(node, fmt::format("{} must be from 0 to {}, not {}", argument.count, most_outputs, count));
  }
  visit(dtype, count);
}

/// The outputs of a node whose shape rule has yet to run. One output needs no allocation.
class NewOutputs {
 public:
  explicit NewOutputs(const NodeData& node) {
    for (const Argument& argument : node.op->signature.outputs()) {
      visit_outputs(node, argument, [&](DType dtype, std::int64_t count) { add(dtype, count); });
    }
  }

  std::span<ValueType> types() { return count_ == 1 ? std::span(&only_, 1) : several_; }

 private:
  void add(DType dtype, std::int64_t count) {
    if (count_ == 0 && count == 1) {
      only_.dtype = dtype;
    } else if (count > 0) {
      if (count_ == 1) several_.push_back(only_);
      several_.insert(several_.end(), count, {dtype});
    }
    count_ += count;
  }

  std::int64_t count_ = 0;
  ValueType only_;
  std::vector<ValueType> several_;
};

// A result may exceed the limit only by the axes that loops and `vmap` have added, here or to what is differentiated.
bool may_have_extra_axes(const NodeData& node, const GraphData& graph) {
  const auto has_extra_axes = [](Value input) { return input.type().shape.size() > max_rank; };
  return !graph.has_names || node.origin != &node || graph.open_bodies > 0 || graph.open_gradient_rules > 0 ||
         node.has_body() || std::ranges::any_of(node.inputs, has_extra_axes);
}

void check_sizes(const NodeData& node, const GraphData& graph) {
  for (const ValueType& type : node.outputs) {
    if (type.shape.size() > max_rank && !may_have_extra_axes(node, graph)) {
      throw ResourceExhausted(fmt::format("the result has rank {}, but the limit is {}", type.shape.size(), max_rank));
    }
    if (type.shape.size() > 0) to_shape(type.shape).elements();
  }
}

void check_and_infer(NodeData& node, GraphData& graph) {
  if (!node.op->infer) throw_for_node(node, "the op has no shape rule");
  if (!node.op->signature.repeats(node.input_count())) {
    throw_for_node(node, fmt::format("the op cannot take {} inputs", node.input_count()));
  }
  check_attrs(node);
  const ScratchList<Operand> operands(node.inputs.size());
  std::ranges::transform(node.inputs, operands.begin(), [](Value input) { return operand_of(input, input.type()); });
  check_input_dtypes(node, operands);
  NewOutputs outputs(node);
  node.outputs = {outputs.types()};
  try {
    node.dependence = infer_node(node, operands, outputs.types());
    check_sizes(node, graph);
  } catch (const ResourceExhausted& error) {
    throw ResourceExhausted(located(node.location, fmt::format("{}: {}", describe(node), error.what())));
  }
  node.outputs = graph.memory.keep_types(node.outputs, node.inputs);
}

// True if the checks and the shape rule of `node` would see the same on these inputs, and so give the same.
bool keeps_its_types(const NodeData& node, std::span<const Value> inputs) {
  const ShapeDependence& reads = node.dependence;
  // The masks tell nothing about inputs beyond their bits.
  if (inputs.size() != node.inputs.size() || inputs.size() > 64) return false;
  if (reads.through_ints != 0 || reads.through_data != 0) return false;
  bool has_type_of_input = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ValueType& type = node.inputs[i].type();
    if (!same_type(type, inputs[i].type())) return false;
    has_type_of_input = has_type_of_input || (node.outputs.size() == 1 && &type == node.outputs.data());
  }
  // A fresh symbol from the rule stands for an extent of this node alone, so a copy needs another.
  return has_type_of_input || std::ranges::all_of(node.outputs, is_plain);
}

// An earlier node that differs from `node` only in its inputs, or null. Scalar code repeats a few ops on one type.
const NodeData* recent_map_like(const NodeData& node, GraphData& graph) {
  if (!node.op->engine->map || !node.attrs.empty()) return nullptr;
  const std::size_t place = mix(std::hash<const OpDef*>()(node.op)) % graph.recent_maps.size();
  const int id = std::exchange(graph.recent_maps[place], node.id);
  if (id >= node.id) return nullptr;
  const NodeData& recent = graph.nodes[id];
  return recent.op == node.op && recent.attrs.empty() ? &recent : nullptr;
}

Value earliest_with_shape_of(NodeData& node) {
  if (node.outputs.empty()) return {&node};
  for (const Value input : node.inputs) {
    if (input.type().shape == node.outputs[0].shape) return input.slot == 0 ? input.node->same_shape : input;
  }
  return {&node};
}

// Adds a node that still needs its attrs, its origin and its line, and then `finish_node`.
NodeData& start_node(GraphData& graph, const OpDef& op, std::span<const Value> inputs) {
  graph.is_simplified = false;
  return graph.nodes.emplace_back(op, static_cast<int>(graph.nodes.size()), graph.memory.keep_inputs(inputs));
}

// Names the node and finds its types, or else removes it. `original` is the node of which it is a copy, if any.
void finish_node(GraphData& graph, NodeData& node, std::string_view name, const NodeData* original) {
  node.has_automatic_name = name.empty();
  node.is_in_gradient = graph.open_gradient_rules > 0;
  try {
    if (original != nullptr && !original->attrs.empty()) node.attrs = original->attrs;
    if (graph.has_names) give_name(graph, node, name.empty() ? std::string_view(node.op->name) : name);
    const NodeData* model = original != nullptr ? original : recent_map_like(node, graph);
    if (model != nullptr && keeps_its_types(*model, node.inputs)) {
      node.outputs = graph.memory.keep_types(model->outputs, node.inputs);
      node.dependence = model->dependence;
    } else {
      check_and_infer(node, graph);
    }
  } catch (...) {
    graph.names.release(node);
    graph.nodes.pop_back();
    throw;
  }
  node.same_shape = earliest_with_shape_of(node);
}

}  // namespace

ShapeDependence infer_node(const NodeData& node, std::span<const Operand> inputs, std::span<ValueType> outputs) {
  for (ValueType& output : outputs) output.values.clear();
  InferContext context(node, inputs, outputs);
  node.op->infer(context);
  return context.dependence();
}

void require_valid_name(std::string_view name) {
  if (name.empty() || name.find(':') != std::string_view::npos || name.starts_with('^')) {
    fail("\"{}\" cannot be a name: it must not be empty, hold a colon or start with ^", name);
  }
}

// ONNX's names may hold any character, and so then may those that are made of them, such as the names of slots.
std::string unused_name(GraphData& graph, std::string_view name) {
  if (graph.imported == nullptr || name.empty()) require_valid_name(name);
  return graph.names.unused(graph.prefix, name);
}

void give_name(GraphData& graph, NodeData& node, std::string_view name) {
  if (graph.imported == nullptr || name.empty()) require_valid_name(name);
  graph.names.give(node, graph.prefix, name);
}

NodeData& create_node(GraphData& graph, const OpDef& op, std::span<const Value> inputs, Attrs&& attrs,
                      std::string_view name) {
  NodeData& node = start_node(graph, op, inputs);
  node.attrs.swap(attrs);
  node.origin = graph.origin != nullptr ? graph.origin : &node;
  node.location = graph.origin != nullptr ? graph.origin->location : current_location();
  finish_node(graph, node, name, nullptr);
  return node;
}

NodeData& create_node(GraphData& graph, NodeSpec spec) {
  NodeData& node = create_node(graph, *spec.op, spec.inputs, std::move(spec.attrs), spec.name);
  node.controls = std::move(spec.controls);
  return node;
}

std::vector<Value> observed_outputs(GraphData& graph, NodeData& node) {
  if (graph.observer) {
    if (auto replacement = graph.observer(node)) return std::move(*replacement);
  }
  return values_of(node);
}

std::vector<Value> add_node(GraphData& graph, NodeSpec spec) {
  return observed_outputs(graph, create_node(graph, std::move(spec)));
}

NodeData& copy_node(GraphData& graph, const NodeData& node, std::span<const Value> inputs) {
  NodeData& copy = start_node(graph, *node.op, inputs);
  copy.origin = node.origin;
  copy.location = node.location;
  finish_node(graph, copy, {}, &node);
  return copy;
}

std::vector<Value> clone_node(GraphData& graph, const NodeData& node, std::vector<Value> inputs) {
  const OriginScope scope(graph, node);
  return observed_outputs(graph, copy_node(graph, node, inputs));
}

std::shared_ptr<GraphData> make_unnamed_graph() {
  auto graph = std::make_shared<GraphData>();
  graph->has_names = false;
  return graph;
}

}  // namespace symgrad::detail
