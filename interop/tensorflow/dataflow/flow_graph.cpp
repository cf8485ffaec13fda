#include "flow_graph.hpp"

#include <algorithm>

#include "../../../autodiff/graph/body.hpp"
#include "../../../autodiff/graph/core_ops.hpp"
#include "../../../autodiff/graph/reliance.hpp"
#include "../../../autodiff/io/context.hpp"
#include "../attr_proto.hpp"

namespace symgrad::detail::dataflow {
namespace {

constexpr std::size_t most_conditions = std::size_t{2} * BodyBuilder::most_nested;  // Each loop adds two.

bool is_data(Edge edge) { return edge.slot != Edge::control; }

const proto::AttrValue& attr_or_empty(const proto::NodeDef& node, const char* name) {
  const auto found = node.attr().find(name);
  return found != node.attr().end() ? found->second : proto::AttrValue::default_instance();
}

Guard union_of(const Guard& a, const Guard& b) {
  Guard all;
  std::ranges::set_union(a, b, std::back_inserter(all));
  return all;
}

// The first of two conditions that exclude each other.
Guard::const_iterator find_conflict(const Guard& guard) {
  return std::ranges::adjacent_find(guard, {}, &Condition::subject);
}

}  // namespace

Guard with(Guard guard, Condition condition) {
  const auto place = std::ranges::lower_bound(guard, condition);
  if (place == guard.end() || *place != condition) guard.insert(place, condition);
  return guard;
}

FlowGraph::FlowGraph(const NodeIndex& index, const ImportOptions& options) : index_(index), nodes_(index.size()) {
  for (const auto& [name, value] : options.inputs) replaced_.emplace(index.resolve(name), value);
  const auto note_read = [&](Edge edge) { nodes_[edge.node].index_is_read |= edge.slot == 1; };
  for (const std::string& name : options.outputs) note_read(index.resolve(name));
  for (int node = 0; node < index.size(); ++node) {
    nodes_[node].role = role_of(index[node]);
    std::ranges::for_each(index.inputs(node), note_read);
    const auto goes_back = [&](Edge input) { return role_of(index[input.node]) == Role::next_iteration; };
    if (std::ranges::none_of(index.inputs(node), goes_back)) continue;
    for (const Edge input : index.inputs(node))
      stepping_loops_.insert(attr_or_empty(index[input.node], "frame_name").s());
  }
  for (const int node : index.order()) {
    try {
      analyse(node);
    } catch (const Error& error) {
      faults_[node] = error.what();
      nodes_[node] = {.follows_flow = true, .fault = node};
    }
  }
}

std::optional<Guard> FlowGraph::guard_of(Edge edge) const {
  const FlowNode& from = nodes_[edge.node];
  if (is_replaced(edge)) return Guard();
  if (from.is_dead) return {};
  if (from.fault >= 0) return Guard();
  if (from.role == Role::enter) return with(from.guard, in_loop(from.loop));
  if (from.role != Role::choice || !is_data(edge) || edge.slot == from.taken) return from.guard;
  if (!from.subject) return {};
  const Guard guard = with(from.guard, {*from.subject, edge.slot});
  return find_conflict(guard) == guard.end() ? std::optional(guard) : std::nullopt;
}

bool FlowGraph::is_visible(Edge edge, const Guard& guard) const {
  const std::optional<Guard> needed = guard_of(edge);
  return needed && std::ranges::includes(guard, *needed);
}

void FlowGraph::refuse_fault(int node) const {
  if (const int fault = nodes_[node].fault; fault >= 0) index_.fail(fault, "{}", faults_.at(fault));
}

void FlowGraph::require_visible(int reader, Edge edge, const Guard& guard) const {
  if (!is_replaced(edge)) refuse_fault(edge.node);
  if (is_visible(edge, guard)) return;
  const char* place =
      guard_of(edge) ? "has a value only inside a branch or a loop" : "is in a branch that is never taken";
  if (reader == edge.node) index_.fail<InvalidArgument>(reader, "it {}; ask for the Merge or the Exit after it", place);
  index_.fail(reader, "its input {} {}", quote(index_[edge.node].name()), place);
}

// Grappler takes the Merges out of a loop that it knows to take no step.
bool FlowGraph::is_invariant(int enter) const {
  const proto::NodeDef& def = index_[enter];
  return attr_or_empty(def, "is_constant").b() || !stepping_loops_.contains(attr_or_empty(def, "frame_name").s());
}

void FlowGraph::add_dependence(int node, Edge input) {
  if (is_replaced(input)) return;
  FlowNode& to = nodes_[node];
  const FlowNode& from = nodes_[input.node];
  const auto name = [&] { return quote(index_[input.node].name()); };
  if (from.role == Role::next_iteration) throw DataLoss(fmt::format("only a loop's Merge can read {}", name()));
  if (from.role == Role::enter && to.role != Role::loop_merge && is_data(input) && !is_invariant(input.node)) {
    throw DataLoss(fmt::format("only a loop's Merge can read {}, whose attr \"is_constant\" is false", name()));
  }
  if ((from.role == Role::choice && input.slot >= from.ways) || (from.role == Role::enter && input.slot > 0)) {
    throw DataLoss(fmt::format("{} has no output {}", name(), input.slot));
  }
  to.follows_flow |= from.follows_flow;
  to.fault = std::max(to.fault, from.fault);
  const std::optional<Guard> guard = guard_of(input);
  if (guard && !guard->empty()) to.guard = union_of(to.guard, *guard);
  if (to.guard.size() > most_conditions) {
    throw DataLoss(fmt::format("the limit is {} nested bodies", BodyBuilder::most_nested));
  }
  to.is_dead |= !guard || find_conflict(to.guard) != to.guard.end();
}

void FlowGraph::analyse(int node) {
  FlowNode& flow = nodes_[node];
  const proto::NodeDef& def = index_[node];
  const std::vector<Edge>& inputs = index_.inputs(node);
  const auto data_inputs = static_cast<int>(std::ranges::find_if_not(inputs, is_data) - inputs.begin());
  flow.follows_flow = flow.role != Role::other;
  if (flow.role != Role::other) {
    const int wanted = flow.role == Role::merge ? std::max(data_inputs, 1) : flow.role == Role::choice ? 2 : 1;
    const auto given = std::ranges::count_if(inputs, is_data);
    if (given != wanted || data_inputs != wanted) throw DataLoss(fmt::format("the op cannot take {} inputs", given));
  }
  if (flow.role == Role::merge) return analyse_merge(node, data_inputs);
  if (flow.role == Role::choice && def.op() == "_SwitchN") {
    const std::int64_t ways = require_attr(def, "num_outs", proto::AttrValue::kI).i();
    flow.ways = static_cast<int>(std::clamp<std::int64_t>(ways, 1, INT32_MAX));
  }
  for (const Edge input : inputs) add_dependence(node, input);
  if (flow.is_dead) flow.fault = -1;
  if (flow.is_dead || flow.fault >= 0) return;

  const bool is_bypassed = flow.role == Role::choice || flow.role == Role::enter;
  // The Identity of a variable is a read, whose time matters.
  const bool is_copy = def.op() == "Identity" && data_inputs == 1 && !is_variable(index_[source_of(inputs[0]).node]);
  if (is_bypassed) flow.source = source_of(inputs[0]);
  if (is_bypassed || is_copy) flow.origin = origin_of(inputs[0]);
  if (flow.origin || def.op() == "Const") {
    flow.waits = std::ranges::any_of(inputs, [&](Edge input) { return !is_data(input) || nodes_[input.node].waits; });
  }
  if (flow.role == Role::choice) analyse_switch(node);
  if (flow.role == Role::exit) analyse_exit(node);
  if (flow.role == Role::enter) {
    flow.loop = loops_.try_emplace(require_attr(def, "frame_name", proto::AttrValue::kS).s(), node).first->second;
    if (std::ranges::binary_search(flow.guard, in_loop(flow.loop))) throw DataLoss("it enters a loop that it is in");
  }
}

std::optional<int> FlowGraph::constant_output(Edge predicate, int ways) {
  std::optional<Tensor> value;
  if (const auto given = replaced_.find(predicate); given != replaced_.end()) {
    if (constant_of(given->second) == nullptr) return {};
    value = *constant_of(given->second);
    rely_on_elements(Handles::value(given->second));
  } else if (const proto::NodeDef& def = index_[predicate.node]; def.op() == "Const" && predicate.slot == 0) {
    ConstantBudget budget(sizeof(std::int64_t));
    value = tensor_from_proto(require_attr(def, "value", proto::AttrValue::kTensor).tensor(), budget);
    nodes_[predicate.node].is_settling = true;
  } else {
    return {};
  }
  if (value->shape().rank() == 0 && value->dtype() == DType::boolean) return value->item<bool>() ? 1 : 0;
  if (value->shape().rank() != 0 || value->dtype() != DType::int32) {
    throw DataLoss(fmt::format("its predicate cannot be {}", describe(value->dtype(), value->shape())));
  }
  const auto number = value->item<std::int32_t>();
  return number >= 0 && number < ways ? number : ways - 1;
}

void FlowGraph::analyse_switch(int node) {
  FlowNode& flow = nodes_[node];
  const Edge predicate = origin_of(index_.inputs(node)[1]);
  flow.taken = flow.ways == 1 ? 0 : constant_output(predicate, flow.ways).value_or(-1);
  if (flow.taken >= 0) return;
  flow.subject = predicate;
  const int kind = index_[node].op() == "_SwitchN" ? flow.ways : 0;
  if (ways_.try_emplace(predicate, kind).first->second != kind) {
    throw DataLoss("its predicate also steers a Switch with other outputs");
  }
}

void FlowGraph::analyse_merge(int node, int data_inputs) {
  FlowNode& flow = nodes_[node];
  const std::vector<Edge>& inputs = index_.inputs(node);
  const auto has_role = [&](int input, Role role) { return nodes_[inputs[input].node].role == role; };
  for (int back = 0; back < data_inputs; ++back) {
    if (!has_role(back, Role::next_iteration)) continue;
    const int entry = back == 0 ? 1 : 0;
    if (data_inputs == 2 && nodes_[inputs[entry].node].fault >= 0) return add_dependence(node, inputs[entry]);
    if (data_inputs != 2 || !has_role(entry, Role::enter) || is_replaced(inputs[0]) || is_replaced(inputs[1])) {
      throw DataLoss("a loop's Merge must have an Enter and a NextIteration as its inputs");
    }
    flow.role = Role::loop_merge;
    flow.choices = {entry, back};
    flow.loop = nodes_[inputs[back].node].loop = nodes_[inputs[entry].node].loop;
    return add_dependence(node, inputs[entry]);
  }
  std::vector<std::pair<int, Guard>> alive;
  Guard all;
  for (int input = 0; input < data_inputs; ++input) {
    if (!guard_of(inputs[input])) continue;
    flow.guard.clear();
    add_dependence(node, inputs[input]);
    if (flow.fault >= 0) return;
    all = union_of(all, alive.emplace_back(input, flow.guard).second);
  }
  flow.is_dead = alive.empty();
  if (alive.size() == 1) flow.choices = {alive[0].first};
  if (alive.size() <= 1) return;

  const char* const unclear = "its inputs must come from the different outputs of Switches on one predicate";
  const auto conflict = find_conflict(all);
  if (conflict == all.end()) throw DataLoss(unclear);
  const Edge subject = conflict->subject;
  if (std::ssize(alive) != std::max(ways_.at(subject), 2)) throw DataLoss(unclear);
  flow.choices.assign(alive.size(), -1);
  for (const auto& [input, guard] : alive) {
    const auto condition = std::ranges::find(guard, subject, &Condition::subject);
    if (condition == guard.end() || flow.choices[condition->value] >= 0) throw DataLoss(unclear);
    flow.choices[condition->value] = input;
  }
  std::erase_if(all, [&](Condition each) { return each.subject == subject; });
  if (find_conflict(all) != all.end()) throw DataLoss(unclear);
  flow.guard = all;
  flow.subject = subject;
  flow.ways = ways_.at(subject);
}

void FlowGraph::analyse_exit(int node) {
  FlowNode& flow = nodes_[node];
  const auto ends_loop = [&](Condition each) {
    return is_data(each.subject) && each.value == 0 && nodes_[each.subject.node].role == Role::loop_condition;
  };
  const auto end = std::ranges::find_if(flow.guard, ends_loop);
  const char* const unclear = "its input must be output 0 of a Switch on a loop's Merge and its LoopCond";
  if (end == flow.guard.end()) throw DataLoss(unclear);
  const Edge condition = end->subject;
  flow.guard.erase(end);
  const auto depth_of = [&](Condition each) {
    const auto is_loop = [](Condition outer) { return !is_data(outer.subject); };
    return is_loop(each) ? std::ranges::count_if(nodes_[each.subject.node].guard, is_loop) : -1;
  };
  const auto innermost = std::ranges::max_element(flow.guard, {}, depth_of);
  if (innermost == flow.guard.end() || is_data(innermost->subject)) throw DataLoss(unclear);
  const int loop = innermost->subject.node;
  flow.guard.erase(innermost);
  const Edge value = origin_of(index_.inputs(node)[0]);
  if (is_visible(value, flow.guard)) {
    flow.origin = value;  // The loop does not change it.
    return;
  }
  if (nodes_[value.node].role != Role::loop_merge || nodes_[value.node].loop != loop) throw DataLoss(unclear);
  flow.subject = condition;
  flow.loop = loop;
}

}  // namespace symgrad::detail::dataflow
