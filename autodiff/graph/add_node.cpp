#include "add_node.hpp"

#include <algorithm>
#include <unordered_set>

#include "core_ops.hpp"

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
    const DType dtype = operands[i].type->dtype;
    if (!argument.allows(dtype)) {
      const std::string allowed = list_of(argument.dtypes());
      throw_for_node(node, fmt::format("{} must be {}, not {}", argument.name, allowed, to_string(dtype)), operands);
    }
    if (argument.variable.empty() || argument.is_list) continue;
    const bool continues = i > 0 && &node.op->signature.input_at(i - 1, node.input_count()) == &argument;
    const Value other = node.inputs[continues ? i - 1 : first_input_with(node, argument.variable)];
    const DType first = other.type().dtype;
    if (first == dtype) continue;
    throw_for_node(node,
                   fmt::format("the dtypes differ ({} and {}); {}", to_string(first), to_string(dtype),
                               advice_on_dtypes(other, node.inputs[i])),
                   operands);
  }
}

void add_outputs(NodeData& node, const Argument& argument) {
  const int source = argument.variable.empty() ? -1 : first_input_with(node, argument.variable);
  if (argument.is_list && source < 0) {
    for (const DType dtype : get_attr<std::vector<DType>>(node, argument.variable)) node.outputs.push_back({dtype});
    return;
  }
  if (argument.is_list) {
    const int count = node.op->signature.repeats(node.input_count()).value_or(0);
    for (int i = 0; i < count; ++i) node.outputs.push_back({node.inputs[source + i].type().dtype});
    return;
  }
  const DType dtype = argument.variable.empty() ? argument.dtypes()[0]
                      : source >= 0             ? node.inputs[source].type().dtype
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
  node.outputs.insert(node.outputs.end(), count, {dtype});
}

void check_sizes(const NodeData& node, const GraphData& graph) {
  // A result may exceed the limit only by the axes that loops have added to its inputs.
  int rank_limit = graph.has_names && node.origin == &node ? max_rank : max_internal_rank;
  for (const Value input : node.inputs) {
    if (input.type().shape.size() > max_rank) rank_limit = max_internal_rank;
  }
  if (node.has_body()) rank_limit = max_internal_rank;
  for (const ValueType& type : node.outputs) {
    if (type.shape.size() > rank_limit && graph.open_bodies == 0) {
      throw ResourceExhausted(fmt::format("the result has rank {}, but the limit is {}", type.shape.size(), max_rank));
    }
    to_shape(type.shape).elements();
  }
}

void complete(NodeData& node, const GraphData& graph) {
  if (!node.op->infer) throw_for_node(node, "the op has no shape rule");
  if (!node.op->signature.repeats(node.input_count())) {
    throw_for_node(node, fmt::format("the op cannot take {} inputs", node.input_count()));
  }
  check_attrs(node);
  std::vector<Operand> operands;
  operands.reserve(node.inputs.size());
  for (const Value input : node.inputs) {
    const Tensor* constant = constant_of(input);
    operands.push_back({&input.type(), constant != nullptr ? bytes_of(*constant) : nullptr});
  }
  check_input_dtypes(node, operands);
  for (const Argument& argument : node.op->signature.outputs()) add_outputs(node, argument);
  try {
    node.dependence = infer_node(node, operands, node.outputs);
    check_sizes(node, graph);
  } catch (const ResourceExhausted& error) {
    throw ResourceExhausted(located(node.location, fmt::format("{}: {}", describe(node), error.what())));
  }
  node.same_shape = {&node};
  for (const Value input : node.inputs) {
    if (node.outputs.empty() || !(input.type().shape == node.outputs[0].shape)) continue;
    node.same_shape = input.slot == 0 ? input.node->same_shape : input;
    break;
  }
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

std::string unused_name(GraphData& graph, std::string_view name) {
  require_valid_name(name);
  const std::string wanted = graph.prefix + std::string(name);
  if (!graph.by_name.contains(wanted)) return wanted;
  for (int& suffix = graph.last_suffix.try_emplace(wanted, 1).first->second;; ++suffix) {
    std::string candidate = wanted + '_' + std::to_string(suffix);
    if (!graph.by_name.contains(candidate)) return candidate;
  }
}

void give_name(GraphData& graph, NodeData& node, std::string_view name) {
  std::string unique = unused_name(graph, name);
  graph.by_name.erase(node.name);
  node.name = std::move(unique);
  graph.by_name.emplace(node.name, &node);
}

NodeData& create_node(GraphData& graph, NodeSpec spec) {
  NodeData& node = graph.nodes.emplace_back();
  node.op = spec.op;
  node.id = static_cast<int>(graph.nodes.size()) - 1;
  node.inputs = std::move(spec.inputs);
  node.controls = std::move(spec.controls);
  node.attrs = std::move(spec.attrs);
  node.origin = graph.origin != nullptr ? graph.origin : &node;
  node.location = graph.origin != nullptr ? graph.origin->location : current_location();
  node.has_automatic_name = spec.name.empty();
  node.is_in_gradient = graph.open_gradient_rules > 0;
  try {
    if (graph.has_names) give_name(graph, node, spec.name.empty() ? std::string_view(spec.op->name) : spec.name);
    complete(node, graph);
  } catch (...) {
    graph.by_name.erase(node.name);
    graph.nodes.pop_back();
    throw;
  }
  return node;
}

std::vector<Value> add_node(GraphData& graph, NodeSpec spec) {
  NodeData& node = create_node(graph, std::move(spec));
  if (graph.observer) {
    if (auto replacement = graph.observer(node)) return std::move(*replacement);
  }
  return values_of(node);
}

std::vector<Value> clone_node(GraphData& graph, const NodeData& node, std::vector<Value> inputs) {
  struct Restore {
    GraphData& graph;
    const NodeData* origin;
    ~Restore() { graph.origin = origin; }
  } const restore{graph, graph.origin};
  graph.origin = node.origin;
  return add_node(graph, {.op = node.op, .inputs = std::move(inputs), .attrs = node.attrs});
}

std::shared_ptr<GraphData> make_unnamed_graph() {
  auto graph = std::make_shared<GraphData>();
  graph->has_names = false;
  return graph;
}

}  // namespace symgrad::detail
