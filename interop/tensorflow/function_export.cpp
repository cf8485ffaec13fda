#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../ops/control/if_builder.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "functions.hpp"

namespace symgrad::detail {
namespace {

// "node:slot" becomes "node:output:index". An argument is no node, and keeps its bare name.
std::string function_reference(const std::string& reference, const std::map<std::string, std::string>& ops) {
  const std::size_t colon = reference.find(':');
  const auto producer = ops.find(reference.substr(0, colon));
  if (producer == ops.end()) return reference;
  const int slot = colon == std::string::npos ? 0 : std::stoi(reference.substr(colon + 1));
  const std::vector<std::string_view> names = output_names(producer->second);
  if (names.size() > 1) return fmt::format("{}:{}:0", producer->first, names[slot]);
  return fmt::format("{}:{}:{}", producer->first, names.empty() ? "output" : names[0], slot);
}

std::string unused_function_name(const proto::FunctionDefLibrary& library, const std::string& kind) {
  for (int number = library.function_size();; ++number) {
    std::string name = fmt::format("symgrad_{}_{}", kind, number);
    const auto has_name = [&](const proto::FunctionDef& each) { return each.signature().name() == name; };
    if (std::ranges::none_of(library.function(), has_name)) return name;
  }
}

// Writes `body` as a function, and names it in that attr of `caller`.
void add_function(Exporter& outer, const Body& body, proto::NodeDef& caller, const std::string& attr) {
  proto::FunctionDef function;
  const auto declare = [](proto::OpDef::ArgDef& declared, const std::string& name, Value value) {
    declared.set_name(name);
    declared.set_type(to_proto(value.type().dtype));
  };
  proto::GraphDef file;
  Exporter inner(file);
  for (std::size_t i = 0; i < body.arguments.size(); ++i) {
    const std::string name = inner.claim(fmt::format("argument_{}", i));
    declare(*function.mutable_signature()->add_input_arg(), name, body.arguments[i]);
    inner.bind(body.arguments[i], {name});
  }
  std::vector<NodeData*> producers;
  for (const Value result : body.results) producers.push_back(result.node);
  // Functions that this one calls go into the same library.
  proto::FunctionDefLibrary& library = *outer.file().mutable_library();
  file.mutable_library()->Swap(&library);
  inner.write(*body.graph, producers);
  file.mutable_library()->Swap(&library);

  std::map<std::string, std::string> ops;
  for (const proto::NodeDef& node : file.node()) ops.emplace(node.name(), node.op());
  function.mutable_node_def()->Swap(file.mutable_node());
  for (proto::NodeDef& node : *function.mutable_node_def()) {
    for (std::string& input : *node.mutable_input()) input = function_reference(input, ops);
  }
  for (std::size_t i = 0; i < body.results.size(); ++i) {
    const std::string name = fmt::format("result_{}", i);
    declare(*function.mutable_signature()->add_output_arg(), name, body.results[i]);
    (*function.mutable_ret())[name] = function_reference(inner[body.results[i]].reference, ops);
  }
  function.mutable_signature()->set_name(unused_function_name(library, attr));
  (*caller.mutable_attr())[attr].mutable_func()->set_name(function.signature().name());
  *library.add_function() = std::move(function);
}

void set_types(proto::NodeDef& def, const char* attr, const std::vector<Value>& values) {
  auto& list = *(*def.mutable_attr())[attr].mutable_list();
  for (const Value value : values) list.add_type(to_proto(value.type().dtype));
}

std::string add_int64_zero(Exporter& exporter, const NodeData& owner) {
  proto::NodeDef& zero = exporter.add(exporter.claim(exporter.name_of(owner) + "/zero"), "Const", {});
  (*zero.mutable_attr())["dtype"].set_type(to_proto(DType::int64));
  *(*zero.mutable_attr())["value"].mutable_tensor() = to_proto(Tensor::scalar<std::int64_t>(0));
  return zero.name();
}

std::vector<std::string> references_from(const Exporter& exporter, const NodeData& node, int first_input) {
  std::vector<std::string> references;
  for (int i = first_input; i < node.input_count(); ++i) references.push_back(exporter[node.inputs[i]].reference);
  return references;
}

proto::NodeDef& add_caller(Exporter& exporter, NodeData& node, const std::vector<std::string>& inputs) {
  proto::NodeDef& def = exporter.add(exporter.name_of(node), node.op->name, inputs);
  exporter.add_controls(node, def);
  exporter.bind_outputs(node, def.name());
  return def;
}

// The user's max_iterations. A Scan that is written as a While keeps to its number of steps by itself.
std::optional<std::int64_t> iteration_bound(const NodeData& node) {
  const Tensor* bound = constant_of(node.inputs[0]);
  const bool is_given = bound != nullptr && bound->item<std::int64_t>() != INT64_MAX;
  return is_given && get_attr<int>(node, "stacks") == 0 ? std::optional(bound->item<std::int64_t>()) : std::nullopt;
}

// TensorFlow's loop values are our carries, the index and the captures, so its first outputs are ours.
Body step_on_loop_values(const NodeData& node) {
  const Body& step = *get_attr<BodyPointer>(node, "body");
  const int carries = ScanLayout(NodeContext(node)).carries;
  Body body = {make_unnamed_graph(), {}, {}};
  body.graph->origin = node.origin;
  for (const Value argument : step.arguments) body.arguments.push_back(add_argument(*body.graph, argument.type()));
  const Outputs arguments = Handles::wrap(*body.graph, body.arguments);
  for (const Output& next : InlinedBody(arguments[0].graph(), step, arguments).results()) {
    body.results.push_back(Handles::value(next));
  }
  if (const std::optional<std::int64_t> bound = iteration_bound(node)) {
    const std::string message = fmt::format("the condition still holds after max_iterations, {} steps", *bound);
    const Output continues = Handles::wrap(*body.graph, body.results[0]);
    body.results[0] = Handles::value(checked(continues, arguments[0] < *bound, message));
  }
  body.results.push_back(Handles::value(arguments[0] + 1));
  const auto first_capture = body.arguments.begin() + ScanLayout::first_carry + carries;
  body.results.insert(body.results.end(), first_capture, body.arguments.end());
  std::rotate(body.arguments.begin(), body.arguments.begin() + 1, first_capture);
  return body;
}

}  // namespace

void lower_if(Exporter& exporter, NodeData& node) {
  std::vector<std::string> inputs = references_from(exporter, node, first_if_capture);
  inputs.insert(inputs.begin(), exporter[node.inputs[0]].reference);
  proto::NodeDef& def = add_caller(exporter, node, inputs);
  (*def.mutable_attr())["Tcond"].set_type(to_proto(DType::boolean));
  set_types(def, "Tin", {node.inputs.begin() + first_if_capture, node.inputs.end()});
  set_types(def, "Tout", values_of(node));
  add_function(exporter, branch_of(NodeContext(node), true), def, "then_branch");
  add_function(exporter, branch_of(NodeContext(node), false), def, "else_branch");
}

void lower_while(Exporter& exporter, NodeData& node) {
  std::vector<std::string> inputs = references_from(exporter, node, ScanLayout::first_carry);
  inputs.insert(inputs.begin() + ScanLayout(NodeContext(node)).carries, add_int64_zero(exporter, node));
  proto::NodeDef& def = add_caller(exporter, node, inputs);
  const Body body = step_on_loop_values(node);
  set_types(def, "T", body.arguments);
  add_function(exporter, {body.graph, body.arguments, {body.arguments[0]}}, def, "cond");
  add_function(exporter, body, def, "body");
  const auto stacks = get_attr<int>(node, "stacks");
  if (stacks == 0) return;
  const auto carries = get_attr<int>(node, "carries");
  for (const int number : {carries - stacks, carries, get_attr<bool>(node, "reverse") ? 1 : 0}) {
    (*def.mutable_attr())[scan_attr].mutable_list()->add_i(number);
  }
}

// A Scan has a stack for every value that a gradient might read. Only the stacks that are read are written.
void lower_scan(Exporter& exporter, NodeData& node) {
  std::vector<bool> used(node.outputs.size());
  std::fill(used.begin(), used.end() - get_attr<int>(node, "residuals"), true);
  const NodeList& nodes = exporter.graph().nodes;
  for (auto later = nodes.begin() + node.id; later != nodes.end(); ++later) {
    for (const Value input : later->inputs) {
      if (input.node == &node) used[input.slot] = true;
    }
  }
  exporter.write_as(node, exporter.inputs_of(node), [&](const Node& copy) {
    if (std::ranges::all_of(used, std::identity())) return copy.op().expand(copy);
    Outputs outputs = copy.op().simplify({copy, used}).value();
    std::ranges::replace_if(outputs, Handles::is_empty, copy.inputs()[0]);  // Anything will do to keep the slot.
    return outputs;
  });
}

}  // namespace symgrad::detail
