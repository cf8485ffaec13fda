#include "core_ops.hpp"

#include "add_node.hpp"

namespace symgrad::detail {
namespace {

OpDef source_op(const char* name, const char* signature) {
  return {.name = name,
          .signature = signature,
          .attrs = {required_attr<DType>("dtype"), required_attr<Shape>("shape")},
          .infer = [](InferContext& c) { c.set(0, to_extents(c.attr<Shape>("shape"))); },
          .pure = false};
}

void infer_constant(InferContext& c) {
  const auto& value = c.attr<Tensor>("value");
  c.set(0, to_extents(value.shape()));
  c.set_values(0, [&](int i) {
    return with_index(value.dtype(), [&]<class T>(T) { return Extent(elements_of<T>(value)[i]); });
  });
}

void infer_identity(InferContext& c) {
  c.set(0, c.shape(0));
  if (c.has_known_values(0)) c.set_values(0, [&](int i) { return c.known_value(0, i); });
}

}  // namespace

const OpDef& placeholder_op() {
  static const OpDef op = source_op("Placeholder", "-> output: dtype");
  return op;
}

const OpDef& variable_op() {
  static const OpDef op = source_op("VariableV2", "-> ref: dtype");
  return op;
}

const OpDef& constant_op() {
  static const OpDef op = {.name = "Const",
                           .signature = "-> output: dtype",
                           .attrs = {required_attr<Tensor>("value"), required_attr<DType>("dtype")},
                           .infer = infer_constant};
  return op;
}

const OpDef& identity_op() {
  static const OpDef op = {.name = "Identity",
                           .signature = "input: T -> output: T",
                           .infer = infer_identity,
                           .strided_inputs = true,
                           .simplify = [](const SimplifyContext& c) { return c.node.inputs(); },
                           .engine = Engine{.view = [](ViewContext& c) { c.output_strides = c.strides; }}};
  return op;
}

const Tensor* constant_of(const Output& output) { return constant_of(Handles::value(output)); }

const Tensor* uniform_element(Value value) {
  const auto is_settled = [](Value argument) {
    const ValueType& type = argument.type();
    return product(type.shape) == std::ssize(type.values) && std::ranges::all_of(type.values, &Extent::is_known);
  };
  // A view whose shape rule has not seen plain numbers throughout may still fail in the run.
  const auto has_no_check_left = [&](const NodeData& view) {
    return view.controls.empty() && to_shape(view.inputs[0].type().shape).is_known() &&
           std::all_of(view.inputs.begin() + 1, view.inputs.end(), is_settled);
  };
  while (value.node->op->engine->view && has_no_check_left(*value.node)) value = value.node->inputs[0];
  const Tensor* constant = constant_of(value);
  return constant != nullptr && constant->size() == 1 ? constant : nullptr;
}

bool is_uniformly(const Output& value, double number) {
  const Tensor* element = uniform_element(Handles::value(value));
  return element != nullptr && element_as_double(*element, 0) == number;
}

Value add_constant(GraphData& graph, const Tensor& value) {
  Attrs attrs;
  attrs.reserve(2);
  attrs.push_back({"value", value.owned()});
  attrs.push_back({"dtype", value.dtype()});
  return add_node(graph, {.op = &constant_op(), .attrs = std::move(attrs)})[0];
}

Value add_cast(GraphData& graph, Value value, DType dtype) {
  if (value.type().dtype == dtype) return value;
  return add_node(graph, {.op = &cast_op(), .inputs = {value}, .attrs = {{"DstT", dtype}}})[0];
}

Value add_argument(GraphData& graph, const ValueType& type) {
  const Attrs attrs = {{"dtype", type.dtype}, {"shape", to_shape(type.shape)}};
  NodeData& node = create_node(graph, {.op = &placeholder_op(), .attrs = attrs, .name = "argument"});
  node.outputs = graph.memory.keep_types({&type, 1}, {});
  return {&node};
}

Outputs random_key(const Graph& handle) {
  GraphData& graph = Handles::graph(handle);
  if (graph.run_counter == nullptr) {
    const auto root = Handles::absolute_scope(handle, "");
    const Variable counter = Graph(handle).variable(run_counter_name, Tensor::scalar<std::int64_t>(0));
    graph.run_counter = &Handles::node(counter);
  }
  std::vector<Value> key = {{graph.run_counter}};
  key.insert(key.end(), graph.loop_indices.begin(), graph.loop_indices.end());
  return Handles::wrap(graph, key);
}

}  // namespace symgrad::detail
