#include "walk.hpp"

#include <algorithm>

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/node_map.hpp"
#include "../../ops/array/imported/imported.hpp"
#include "../../ops/array/indices.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../batching/rule_walk.hpp"
#include "../reserved_op_names.hpp"
#include "twins.hpp"

namespace symgrad::detail::sparsity {
namespace {

bool is_fully_known(const ValueType& type) {
  return std::ranges::all_of(type.shape, &Extent::is_known) && std::ranges::all_of(type.values, &Extent::is_known);
}

// False if only the input's type matters. Facts about the others are not computed, which in a loop would cost their
// size in every step.
bool needs_input(RouteNode& route_node, int input) {
  const NodeData& node = *route_node.node;
  if (!is_fully_known(node.inputs[input].type())) return true;
  if (node.op == &scan_op())
    return input < ScanLayout(NodeContext(node)).first_slice || route_through_step(route_node).reads(input);
  return !is_only_measured(node, input);
}

// Constants may settle extents that were unknown when the node was built. False if they make its shape rule fail.
bool infer_again(RuleContext& c) {
  const NodeData& node = c.node_data();
  const auto is_input_known = [](Value input) { return is_fully_known(input.type()); };
  if (!node.dependence.is_dynamic && std::ranges::all_of(node.inputs, is_input_known) &&
      std::ranges::all_of(node.outputs, is_fully_known)) {
    return true;
  }
  try {
    infer_node(node, c.operands(), c.types);
    return true;
  } catch (const InvalidArgument&) {
    c.types = node.outputs;
    return false;
  }
}

bool has_constant_inputs(const RuleContext& c) {
  for (int i = 0; i < std::ssize(c.inputs); ++i) {
    const Fact& input = *c.inputs[i];
    if (input.constant() == nullptr && !(is_only_measured(c.node_data(), i) && input.has_known_shape())) return false;
  }
  return true;
}

// Whether to fold a node with constant inputs. Folding a large scatter or broadcast for each of many elements would
// take quadratic time, and the rules find its zeros without that. So such nodes are folded only within a budget.
bool is_worth_computing(const RuleContext& c) {
  constexpr std::int64_t most_growth = 16;
  const std::int64_t size = c.types.empty() || !is_float(c.types[0].dtype) ? 0 : count_of(c.output_dims());
  std::int64_t read = 0;
  for (const FactPointer& input : c.inputs) read += input->constant() != nullptr ? input->constant()->size() : 0;
  if (size <= ValueType::most_values) return true;
  if (size <= most_growth * read && !c.node_data().op->engine->updates_first_input) return true;
  if (size > c.walk.folding_budget) return false;
  c.walk.folding_budget -= size;
  return true;
}

const Rule* rule_named(const std::string& name) {
  static const Rules rules = [] {
    Rules all;
    add_index_rules(all);
    add_math_rules(all);
    add_body_rules(all);
    return all;
  }();
  const auto found = rules.find(name);
  return found != rules.end() ? &found->second : nullptr;
}

// True if the outputs are made of the integers in an input, of which some may be known and others not. The coordinates
// that vmap gives a scatter are like that: each starts with the number of its row.
bool keeps_indices(const RuleContext& c) {
  const OpDef& op = *c.node_data().op;
  if (c.types.empty() || !is_index(c.types[0].dtype) || !is_index(c.inputs[0]->type().dtype)) return false;
  return op.engine->view || op.engine->pieces || op.name == "Cast";
}

// Leaves an output null if it is independent.
void apply_rules(RuleContext& c) {
  const NodeData& node = c.node_data();
  const OpDef& op = *node.op;
  const bool is_valid = infer_again(c);
  if (!node.outputs.empty() && std::ranges::all_of(c.types, type_holds_elements)) return;
  // A feed may take the place of its default, which therefore gives neither constants nor zeros.
  if (&op == &placeholder_with_default_op()) return c.set(0, c.grid(0).joined(SetGrid(c.grid(0).dims()), c.sets()));
  const Rule* rule = shadows_standard_op(op) ? nullptr : rule_named(op.name);
  if (is_valid && op.pure && !node.has_body()) {
    if (op.shape_only_inputs != 0 && follow_expansion(c)) return;
    if (has_constant_inputs(c) && is_worth_computing(c) && compute_constants(c)) return;
  }
  const bool has_floats = std::ranges::any_of(c.types, is_float, &ValueType::dtype);
  const GradientFunction* gradient = c.walk.registry.rule_for(op);
  const bool stops_gradient = gradient != nullptr && !*gradient && c.walk.open_user_expansions == 0;
  if (stops_gradient || (!has_floats && !node.has_body() && !keeps_indices(c))) return;
  if (is_valid && ((rule != nullptr && (*rule)(c)) || follow_form(c) || follow_expansion(c) || follow_broadcast(c)))
    return;
  follow_rows(c);
}

Facts visit(Walk& walk, RouteNode& route_node, const Facts& inputs) {
  if (!route_node.fixed.empty()) return route_node.fixed;
  NodeData& node = *route_node.node;
  RuleContext c = {NodeContext(node), walk, route_node, inputs, node.outputs, Facts(node.outputs.size())};
  const bool is_source = route_node.inputs.empty();
  if (node.op == &constant_op()) c.outputs[0] = make_fact(*constant_of(Value{&node}));
  if (!is_source) apply_rules(c);
  for (int i = 0; i < node.output_count(); ++i) {
    if (c.outputs[i] == nullptr) c.outputs[i] = fact_of_type(c.types[i]);
  }
  if (walk.open_loops == 0) {
    std::ranges::fill(route_node.routes, nullptr);
    std::ranges::fill(route_node.kernels, nullptr);
  } else if (is_source) {
    route_node.fixed = c.outputs;
  }
  return std::move(c.outputs);
}

}  // namespace

Route::Route(Body body, const std::vector<bool>& wanted)
    : body_(std::move(body)), arguments_(body_.arguments.size(), -1) {
  std::unordered_map<Value, int, ValueHash> given;
  for (std::size_t i = 0; i < arguments_.size(); ++i) given.emplace(body_.arguments[i], i);
  NodeMap<int> first_places(0, static_cast<int>(body_.graph->nodes.size()));
  int reader = -1;
  const auto place_of = [&](Value value) {
    const auto argument = given.find(value);
    int& first = argument != given.end() ? arguments_[argument->second] : first_places[*value.node];
    // A NodeMap starts each entry as 0, so place 0 stays unused.
    if (first <= 0) {
      first = static_cast<int>(last_readers_.size());
      last_readers_.resize(first + (argument != given.end() ? 1 : value.node->output_count()), unread);
    }
    const int place = first + (argument != given.end() ? 0 : value.slot);
    if (last_readers_[place] == unread) last_readers_[place] = reader;
    return place;
  };
  last_readers_.push_back(unread);
  for (std::size_t i = 0; i < body_.results.size(); ++i) results_.push_back(wanted[i] ? place_of(body_.results[i]) : 0);
  first_places.sweep([&](NodeData& node, int first) {
    reader = static_cast<int>(nodes_.size());
    RouteNode& route_node =
        nodes_.emplace_back(RouteNode{.node = &node, .wanted = {}, .inputs = {}, .first_output = first});
    for (int i = 0; i < node.output_count(); ++i) route_node.wanted.push_back(last_readers_[first + i] != unread);
    if (std::ranges::all_of(node.outputs, type_holds_elements)) return;
    for (int i = 0; i < node.input_count(); ++i)
      route_node.inputs.push_back(needs_input(route_node, i) ? place_of(node.inputs[i]) : -1);
  });
}

Facts Route::run(Walk& walk, const Facts& arguments,
                 const std::function<void(NodeData&, const Facts&, const Facts&)>& observe) {
  Facts table(last_readers_.size());
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i] >= 0) table[arguments_[i]] = arguments[i];
  }
  Facts inputs;
  for (auto number = std::ssize(nodes_) - 1; number >= 0; --number) {
    RouteNode& route_node = nodes_[number];
    inputs.clear();
    for (const int place : route_node.inputs) {
      inputs.push_back(place >= 0 ? table[place] : make_fact(route_node.node->inputs[inputs.size()].type()));
    }
    const Facts outputs = visit(walk, route_node, inputs);
    if (observe) observe(*route_node.node, inputs, outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (route_node.wanted[i]) table[route_node.first_output + i] = outputs[i];
    }
    for (const int place : route_node.inputs) {
      if (place >= 0 && last_readers_[place] == number) table[place] = nullptr;
    }
  }
  Facts results;
  for (const int place : results_) results.push_back(table[place]);
  return results;
}

bool RuleContext::has_known_shapes() const {
  return std::ranges::all_of(inputs, &Fact::has_known_shape) &&
         std::ranges::all_of(types, [](const ValueType& type) { return to_shape(type.shape).is_known(); });
}

bool RuleContext::has_constant_indices() const {
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const DType dtype = inputs[i]->type().dtype;
    const bool is_moved = dtype == types[0].dtype && i < 64 && (node_data().dependence.through_ints >> i & 1) == 0;
    if (!is_float(dtype) && !is_moved && inputs[i]->constant() == nullptr) return false;
  }
  return true;
}

std::optional<std::vector<std::int64_t>> RuleContext::ints(int input) const {
  const Tensor* constant = inputs[input]->constant();
  if (constant == nullptr) return {};
  std::vector<std::int64_t> elements(constant->size());
  for (std::int64_t i = 0; i < constant->size(); ++i) elements[i] = index_at(bytes_of(*constant), constant->dtype(), i);
  return elements;
}

std::vector<Operand> RuleContext::operands() const {
  std::vector<Operand> all;
  all.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ValueType& built = node_data().inputs[i].type();
    const Tensor* constant = inputs[i]->constant();
    all.push_back({type_holds_elements(built) ? &built : &inputs[i]->type(), constant ? bytes_of(*constant) : nullptr});
  }
  return all;
}

void RuleContext::adopt(const Facts& results) {
  for (int i = 0; i < std::ssize(results); ++i) {
    if (results[i] == nullptr) continue;
    const Shape shape = to_shape(types[i].shape);
    const bool fits = results[i]->has_known_shape() && may_be_equal(shape, to_shape(results[i]->type().shape));
    outputs[i] = fits ? results[i] : fact_with(types[i], results[i]->grid(), sets());
  }
}

}  // namespace symgrad::detail::sparsity
