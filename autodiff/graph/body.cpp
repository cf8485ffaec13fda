#include "body.hpp"

#include <algorithm>

#include "add_node.hpp"
#include "core_ops.hpp"
#include "look_ahead.hpp"
#include "node_map.hpp"
#include "reliance.hpp"
#include "short_floats.hpp"

namespace symgrad::detail {
namespace {

// True if the body was built on these types, and its results hold no symbol that its rules would replace by a fresh
// one.
bool was_built_for(const Body& body, std::span<const ValueType> arguments) {
  return std::ranges::equal(body.arguments, arguments, same_type, &Value::type) &&
         std::ranges::all_of(body.results, is_plain, &Value::type);
}

}  // namespace

BodyBuilder::BodyBuilder(const Graph& graph, Takes takes)
    : handle_(graph),
      graph_(Handles::graph(graph)),
      takes_(takes),
      first_node_(static_cast<int>(graph_.nodes.size())),
      outer_loops_(graph_.loop_indices.size()) {
  if (graph_.open_bodies == most_nested) fail<ResourceExhausted>("the limit is {} nested bodies", most_nested);
  ++graph_.open_bodies;
}

BodyBuilder::~BodyBuilder() {
  --graph_.open_bodies;
  graph_.loop_indices.resize(outer_loops_);
  // `is_inside` would allocate for the newest nodes. Those are inside if an input is, which is sealed by then.
  const auto reaches_inside = [&](Value input) { return takes_ == Takes::everything || input.node->is_sealed; };
  for (auto node = graph_.nodes.begin() + first_node_; node != graph_.nodes.end(); ++node) {
    const std::size_t index = node->id - first_node_;
    node->is_sealed |= index < inside_.size() ? inside_[index] : std::ranges::any_of(node->inputs, reaches_inside);
  }
  if (takes_ == Takes::everything) unseal_initializers();
}

// A variable that was made in a branch outlives it, and so does its first value.
void BodyBuilder::unseal_initializers() {
  for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend() && node->id >= first_node_; ++node) {
    if (node->variable >= 0) graph_.variables[node->variable].initial.node->is_sealed = false;
    if (node->is_sealed) continue;
    for (const Value input : node->inputs) input.node->is_sealed = false;
  }
}

Output BodyBuilder::add_argument(const ValueType& type) {
  const Value argument = detail::add_argument(graph_, type);
  is_inside(*argument.node);
  inside_.back() = true;
  return Handles::wrap(graph_, argument);
}

Output BodyBuilder::add_loop_index() {
  Output index = add_argument({DType::int64});
  graph_.loop_indices.push_back(Handles::value(index));
  return index;
}

bool BodyBuilder::is_inside(const NodeData& node) {
  if (node.id < first_node_) return false;
  while (std::ssize(inside_) <= node.id - first_node_) {
    const NodeData& next = graph_.nodes[first_node_ + inside_.size()];
    inside_.push_back(std::ranges::any_of(next.inputs, [&](Value input) {
      return takes_ == Takes::everything || (input.node->id >= first_node_ && inside_[input.node->id - first_node_]);
    }));
  }
  return inside_[node.id - first_node_];
}

bool BodyBuilder::is_inside(const Output& value) { return is_inside(*Handles::value(value).node); }

void BodyBuilder::substitute(const Output& value, const Output& replacement) {
  substitutes_.emplace(Handles::value(value), Handles::value(replacement));
}

Value BodyBuilder::resolve(Value value) const {
  const auto found = substitutes_.find(value);
  return found == substitutes_.end() ? value : found->second;
}

NeededNodes BodyBuilder::needed_for(const Outputs& results) {
  NeededNodes needed(graph_, first_node_);
  const auto need = [&](Value value) {
    const NodeData& node = *resolve(value).node;
    if (is_inside(node)) needed.add(node);
  };
  for (const Output& result : results) {
    require_in_graph(result, graph_);
    need(Handles::value(result));
  }
  needed.sweep([&](const NodeData& node) { std::ranges::for_each(node.inputs, need); });
  return needed;
}

std::vector<bool> BodyBuilder::are_used(const Outputs& arguments, const Outputs& results) {
  const NeededNodes needed = needed_for(results);
  std::vector<bool> used;
  for (const Output& argument : arguments) used.push_back(needed.contains(*Handles::value(argument).node));
  return used;
}

std::vector<bool> BodyBuilder::are_read(const Outputs& arguments, const Outputs& results) {
  NeededNodes read(graph_, first_node_);
  const auto add = [&](Value value) {
    if (is_inside(*resolve(value).node)) read.add(*resolve(value).node);
  };
  for (const Output& result : results) add(Handles::value(result));
  needed_for(results).sweep([&](const NodeData& node) {
    // A node that is only measured may still read its inputs for its shape rule, but a slice never reads input 0.
    if (!read.contains(node) && !node.dependence.is_dynamic) return;
    for (int i = !read.contains(node) && node.op->engine->is_part ? 1 : 0; i < node.input_count(); ++i) {
      if (node.reads_data(i)) add(node.inputs[i]);
    }
  });
  std::vector<bool> flags;
  for (const Output& argument : arguments) flags.push_back(read.contains(*Handles::value(argument).node));
  return flags;
}

Closure BodyBuilder::finish(const Outputs& arguments, const Outputs& results) {
  for (auto node = graph_.nodes.begin() + first_node_; node != graph_.nodes.end(); ++node) {
    if (node->written_variables() > 0 && !node->is_sealed)
      throw_for_node(*node, "a variable cannot be written inside a body");
  }
  const NeededNodes needed = needed_for(results);
  Closure closure = {std::make_shared<Body>(Body{make_unnamed_graph(), {}, {}}), {}, {}};
  GraphData& inner = *closure.body->graph;
  NodeMap<NodeData*> copies(first_node_, static_cast<int>(graph_.nodes.size()));
  std::unordered_map<Value, Value, ValueHash> moved;  // The arguments, the captures and the constants.
  const auto move = [&](Value outer) {
    outer = resolve(outer);
    if (NodeData** copy = copies.find(*outer.node)) return Value{*copy, outer.slot};
    if (const auto found = moved.find(outer); found != moved.end()) return found->second;
    rely_in_body(graph_, outer);
    // Small constants are copied in, where shape rules and passes can see them, unless a gradient may be asked for.
    const Tensor* constant = constant_of(outer);
    inner.origin = outer.node->origin;
    if (constant != nullptr && constant->size() <= ValueType::most_values &&
        !(graph_.has_names && is_float(constant->dtype()))) {
      outer.node->reliance.is_copied = true;
      return moved[outer] = add_constant(inner, *constant);
    }
    if (!is_inside(*outer.node)) closure.captures.push_back(Handles::wrap(graph_, outer));
    return moved[outer] = closure.body->arguments.emplace_back(detail::add_argument(inner, outer.type()));
  };
  // In a plan, a cast of 16-bit floats moves into the body of a reader that can widen them itself, so that no widened
  // copy is captured.
  const std::function<Value(Value)> move_with_cast = [&](Value outer) {
    const NodeData& node = *outer.node;
    std::vector<Value> operands = {is_widening(node) ? move(node.inputs[0]) : move_with_cast(node.inputs[0])};
    std::transform(node.inputs.begin() + 1, node.inputs.end(), std::back_inserter(operands), move);
    return Value{&copy_node(inner, node, operands), outer.slot};
  };
  const auto move_input = [&](const NodeData& reader, int i) {
    const Value outer = resolve(reader.inputs[i]);
    const bool takes_cast = !graph_.has_names && !is_inside(*outer.node) && is_large_widening(outer) &&
                            (can_widen_input(reader, i) || (i == 0 && only_moves_first_input(reader)));
    return takes_cast ? move_with_cast(outer) : move(reader.inputs[i]);
  };
  for (const Output& argument : arguments) move(Handles::value(argument));
  std::vector<Value> inputs;
  for (std::size_t id = first_node_; id < graph_.nodes.size(); ++id) {
    NodeData& node = graph_.nodes[id];
    if (!needed.contains(node) || node.inputs.empty()) continue;
    prefetch_beyond(graph_, node, 1);
    inputs.resize(node.inputs.size());
    for (int i = 0; i < node.input_count(); ++i) inputs[i] = move_input(node, i);
    copies[node] = &copy_node(inner, node, inputs);
    rely_in_body(graph_, {&node});
    closure.controls.insert(closure.controls.end(), node.controls.begin(), node.controls.end());
  }
  for (const Output& result : results) closure.body->results.push_back(move(Handles::value(result)));
  std::erase_if(closure.controls, [&](const NodeData* control) { return is_inside(*control); });
  return closure;
}

bool may_be_equal(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [](std::int64_t m, std::int64_t n) { return m == n || m == any || n == any; });
}

NeededNodes needed_nodes(const Body& body) {
  NeededNodes needed(*body.graph);
  for (const Value result : body.results) needed.add(*result.node);
  needed.add_inputs();
  return needed;
}

InlinedBody::InlinedBody(const Graph& graph, const Body& body, const Outputs& arguments)
    : graph_(Handles::graph(graph)), body_(body), values_(body.graph->nodes.size()) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    values_[body.arguments[i].node->id] = {Handles::value(arguments[i])};
  }
  const NeededNodes needed = needed_nodes(body);
  for (const NodeData& node : body.graph->nodes) {
    if (!values_[node.id].empty() || !needed.contains(node)) continue;
    std::vector<Value> inputs;
    for (const Value input : node.inputs) inputs.push_back(values_[input.node->id][input.slot]);
    values_[node.id] = clone_node(graph_, node, std::move(inputs));
  }
}

Outputs InlinedBody::results() const {
  Outputs outputs;
  for (const Value result : body_.results) outputs.push_back((*this)[result]);
  return outputs;
}

ScratchList<ValueType> infer_body(const Body& body, std::span<const ValueType> arguments) {
  ScratchList<ValueType> results(body.results.size());
  if (was_built_for(body, arguments)) {
    std::ranges::transform(body.results, results.begin(), &Value::type);
    return results;
  }
  const ScratchList<std::vector<ValueType>> types(body.graph->nodes.size());
  // These lists only grow, so that their items keep their memory.
  const auto outputs_of = [&](const NodeData& node) {
    if (types[node.id].size() < node.outputs.size()) types[node.id].resize(node.outputs.size());
    return std::span(types[node.id]).first(node.outputs.size());
  };
  for (std::size_t i = 0; i < arguments.size(); ++i) outputs_of(*body.arguments[i].node)[0] = arguments[i];
  const NeededNodes needed = needed_nodes(body);
  for (const NodeData& node : body.graph->nodes) {
    if (node.op == &placeholder_op() || !needed.contains(node)) continue;
    const ScratchList<Operand> operands(node.inputs.size());
    std::ranges::transform(node.inputs, operands.begin(),
                           [&](Value input) { return operand_of(input, types[input.node->id][input.slot]); });
    std::ranges::copy(node.outputs, outputs_of(node).begin());
    infer_node(node, operands, outputs_of(node));
  }
  for (std::size_t i = 0; i < body.results.size(); ++i)
    results[i] = types[body.results[i].node->id][body.results[i].slot];
  return results;
}

}  // namespace symgrad::detail
