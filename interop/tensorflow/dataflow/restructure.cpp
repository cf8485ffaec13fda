#include "restructure.hpp"

#include <algorithm>
#include <list>
#include <queue>
#include <set>
#include <unordered_set>

#include "../../../autodiff/graph/body.hpp"
#include "../../../autodiff/io/context.hpp"
#include "../../../ops/op_table.hpp"
#include "../attr_proto.hpp"
#include "../resource_ops.hpp"
#include "schedule.hpp"

namespace symgrad::detail {
namespace dataflow {
namespace {

// New nodes and functions have spaces in their names, which TensorFlow does not allow in its own.

bool writes_variable(std::string_view op) {
  const auto* resource_op = std::ranges::find(resource_ops, op, &ResourceOp::resource);
  const OpDef* known = standard_ops().find(resource_op != resource_ops.end() ? resource_op->plain : op);
  return known != nullptr && known->engine->writes.variables;
}

std::string argument_name(std::size_t place) { return fmt::format("(argument {})", place); }

/// What all regions of a file share.
struct Source {
  const FlowGraph& flow;
  std::vector<int> steps;
  std::vector<bool> carries_array;
  proto::FunctionDefLibrary& library;
  std::int64_t spare_nodes;
};

/// What the functions of one If, Case or While take from outside.
struct Call {
  std::vector<int> carries = {};  // A loop's Merges, sorted. Their values come before the captures.
  std::vector<Edge> captures = {};
  std::map<Edge, std::size_t> places = {};
  std::set<int> controls = {};
};

/// The top level, a branch, or the condition or step of a loop. It collects the nodes that its results need, in reverse
/// schedule order, and captures those that the enclosing region can compute.
class Region {
 public:
  explicit Region(Source& source) : source_(source), flow_(source.flow), index_(flow_.index()) {}
  Region(const Region& outer, Call& call, Guard guard) : Region(outer.source_) {
    outer_ = &outer;
    call_ = &call;
    guard_ = std::move(guard);
    depth_ = outer.depth_ + 1;
  }

  void need(int node) {
    flow_.refuse_fault(node);
    if (source_.steps[node] == 0) index_.fail(node, "it depends on a loop that needs its own results");
    if (needed_.insert(node).second) pending_.emplace(source_.steps[node], node);
  }

  /// Writes the needed nodes, in the order of the file.
  void write(NodeIndex::Nodes& to) {
    nodes_.sort([](const auto& a, const auto& b) { return a.first < b.first; });
    for (auto& entry : nodes_) *to.Add() = std::move(entry.second);
  }

  void add_needed() {
    while (!pending_.empty()) {
      std::vector<int> group;
      for (const int step = pending_.top().first; !pending_.empty() && pending_.top().first == step; pending_.pop())
        group.push_back(pending_.top().second);
      const FlowNode& first = flow_[group[0]];
      if (!first.subject || first.role == Role::choice) {
        add_single(group[0]);
      } else if (depth_ == BodyBuilder::most_nested) {
        index_.fail<ResourceExhausted>(group[0], "the limit is {} nested bodies", BodyBuilder::most_nested);
      } else if (first.role == Role::exit) {
        add_loop(group, *first.subject);
      } else {
        add_branches(group, *first.subject);
      }
    }
  }

  /// Adds a NoOp for each node that `ImportOptions::inputs` replaces, so that its name still resolves.
  void add_replaced() {
    for (const auto& entry : flow_.replaced()) {
      if (needed_.insert(entry.first.node).second) add(entry.first.node, "NoOp");
    }
  }

 private:
  proto::NodeDef& add(int node, const std::string& op, std::string_view suffix = {}) {
    if (--source_.spare_nodes < 0) index_.fail<ResourceExhausted>(node, "too many branches and loops share this node");
    proto::NodeDef& def = nodes_.emplace_back(node, proto::NodeDef()).second;
    def.set_name(suffix.empty() ? index_[node].name() : fmt::format("{} ({})", index_[node].name(), suffix));
    def.set_op(op);
    return def;
  }

  std::string add_constant(int node, std::string_view suffix, const proto::TensorProto& value) {
    proto::NodeDef& def = add(node, "Const", suffix);
    (*def.mutable_attr())["dtype"].set_type(value.dtype());
    *(*def.mutable_attr())["value"].mutable_tensor() = value;
    return def.name();
  }

  bool is_outside(int node) const {
    return outer_ != nullptr && std::ranges::includes(outer_->guard_, flow_[node].guard);
  }

  // All constants go to the top level, where `ImportOptions::thaw` sees them.
  std::string reference(Edge edge) {
    const bool is_given = flow_.is_replaced(edge);
    if (outer_ != nullptr && (is_given || index_[edge.node].op() == "Const" || is_outside(edge.node))) {
      const auto [place, is_new] = call_->places.try_emplace(edge, call_->captures.size());
      if (is_new) call_->captures.push_back(edge);
      return argument_name(call_->carries.size() + place->second);
    }
    if (!is_given && flow_[edge.node].role == Role::loop_merge) return carry_name(edge);
    if (!is_given) need(edge.node);
    return fmt::format("{}:{}", index_[edge.node].name(), edge.slot);
  }

  std::string carry_name(Edge edge) const {
    if (call_ == nullptr || edge.slot != 0 || !std::ranges::binary_search(call_->carries, edge.node)) {
      index_.fail(edge.node, "only its own loop can read it, and only its first output");
    }
    return argument_name(std::ranges::lower_bound(call_->carries, edge.node) - call_->carries.begin());
  }

  void add_control(proto::NodeDef& def, int node) {
    if (flow_.is_replaced({node}) || flow_[node].role == Role::loop_merge) return;
    if (is_outside(node)) {
      call_->controls.insert(node);
    } else {
      need(node);
      def.add_input('^' + index_[node].name());
    }
  }

  // Readers of a Switch, an Enter or an inner constant read its source directly. A NoOp keeps its control edges.
  void add_input(proto::NodeDef& def, int reader, Edge edge) {
    flow_.require_visible(reader, edge, guard_);
    if (edge.slot == Edge::control) return add_control(def, edge.node);
    def.add_input(reference(flow_.source_of(edge)));
    const bool is_bypassed = flow_[edge.node].source || (outer_ != nullptr && index_[edge.node].op() == "Const");
    if (is_bypassed && flow_[edge.node].waits && !flow_.is_replaced(edge)) add_control(def, edge.node);
  }

  void add_inputs(proto::NodeDef& def, int node) {
    for (const Edge input : index_.inputs(node)) add_input(def, node, input);
  }

  void add_visible_controls(proto::NodeDef& def, int node) {
    for (const Edge input : index_.inputs(node)) {
      if (input.slot == Edge::control && flow_.is_visible(input, guard_)) add_control(def, input.node);
    }
  }

  void add_single(int node) {
    const proto::NodeDef& original = index_[node];
    const FlowNode& flow = flow_[node];
    if (flow.source || (outer_ != nullptr && original.op() == "Const")) {
      proto::NodeDef& def = add(node, "NoOp");
      for (const Edge input : index_.inputs(node)) add_control(def, input.node);
    } else if (flow.role == Role::merge) {
      proto::NodeDef& def = add(node, pass_op);
      add_input(def, node, flow_.choice(node, 0));
      if (flow.index_is_read) def.add_input(add_merge_index(node, 0));
      add_visible_controls(def, node);
    } else if (flow.role == Role::exit && flow.origin) {
      add(node, pass_op).add_input(reference(*flow.origin));
    } else if (flow.role != Role::other || (original.op() == "Identity" && source_.carries_array[node])) {
      add_inputs(add(node, pass_op), node);
    } else if (call_ != nullptr && call_->carries.empty() && writes_variable(original.op())) {
      add_refused_write(node);
    } else {
      add_copy(node);
    }
  }

  void add_copy(int node) {
    const proto::NodeDef& original = index_[node];
    proto::NodeDef& def = add(node, original.op());
    *def.mutable_attr() = original.attr();
    if (flow_[node].is_settling) (*def.mutable_attr())[settling_attr].set_b(true);
    if (original.op() == "Const") return add_visible_controls(def, node);
    add_inputs(def, node);
    for (int i = 1; original.op() == "Assert" && i < original.input_size(); ++i) {
      const proto::NodeDef& text = index_[flow_.origin_of(index_.resolve(original.input(i))).node];
      if (original.input(i).starts_with('^') || !is_string_constant(text) || !text.attr().contains("value")) continue;
      def.add_input(add_constant(node, fmt::format("text {}", i), text.attr().at("value").tensor()));
    }
  }

  // A body cannot write a variable, so the write becomes a failing Assert. A model whose training branch updates its
  // averages can then still run for inference.
  void add_refused_write(int node) {
    proto::TensorProto text;
    text.set_dtype(proto::DT_STRING);
    text.add_string_val("a branch that writes a variable was taken;");
    text.add_string_val("give its predicate as a constant in ImportOptions::inputs");
    proto::NodeDef& refusal = add(node, "Assert", "refusal");
    refusal.add_input(add_constant(node, "never", to_proto(Tensor::scalar(false))));
    refusal.add_input(add_constant(node, "text", text));
    proto::NodeDef& def = add(node, pass_op);
    if (!index_.inputs(node).empty()) add_input(def, node, index_.inputs(node)[0]);
    def.add_input('^' + refusal.name());
  }

  std::string add_merge_index(int merge, int choice) {
    return add_constant(merge, "index", to_proto(Tensor::scalar<std::int32_t>(flow_[merge].choices[choice])));
  }

  proto::NodeDef& add_result(int node) {
    proto::NodeDef& def = add(node, pass_op, fmt::format("result {}", results_.size()));
    results_.push_back(def.name());
    return def;
  }

  /// Adds this region to the library as a function. All captures of the call must be known by then.
  void write_function(std::string_view kind, proto::NameAttrList& attr) {
    attr.set_name(fmt::format("{} {}", kind, source_.library.function_size()));
    proto::FunctionDef& function = *source_.library.add_function();
    proto::OpDef& signature = *function.mutable_signature();
    signature.set_name(attr.name());
    for (std::size_t i = 0; i < call_->carries.size() + call_->captures.size(); ++i)
      signature.add_input_arg()->set_name(argument_name(i));
    for (const std::string& result : results_) {
      signature.add_output_arg()->set_name(result);
      (*function.mutable_ret())[result] = result;
    }
    write(*function.mutable_node_def());
  }

  void add_captures(proto::NodeDef& caller, const Call& call) {
    for (const Edge capture : call.captures) caller.add_input(reference(capture));
    for (const int control : call.controls) add_control(caller, control);
  }

  void add_branches(const std::vector<int>& merges, Edge predicate) {
    const bool is_case = flow_[merges[0]].ways > 0;
    proto::NodeDef& caller = add(merges.back(), is_case ? "Case" : "If", "branches");
    caller.add_input(reference(predicate));
    Call call;
    std::list<Region> branches;
    for (int value = 0; value < std::ssize(flow_[merges[0]].choices); ++value) {
      Region& branch = branches.emplace_back(*this, call, with(guard_, {predicate, value}));
      for (const int merge : merges) {
        proto::NodeDef& result = branch.add_result(merge);
        branch.add_input(result, merge, flow_.choice(merge, value));
        branch.add_visible_controls(result, merge);
        if (flow_[merge].index_is_read) branch.results_.push_back(branch.add_merge_index(merge, value));
      }
      branch.add_needed();
    }
    auto& attrs = *caller.mutable_attr();
    for (Region& branch : branches) {
      const char* kind = is_case ? "branches" : &branch == &branches.front() ? "else_branch" : "then_branch";
      branch.write_function(kind, is_case ? *attrs[kind].mutable_list()->add_func() : *attrs[kind].mutable_func());
    }
    add_captures(caller, call);
    int slot = 0;
    for (const int merge : merges) {
      proto::NodeDef& def = add(merge, pass_op);
      for (int i = 0; i < (flow_[merge].index_is_read ? 2 : 1); ++i)
        def.add_input(fmt::format("{}:{}", caller.name(), slot++));
    }
  }

  // The Merges of their loop that these Exits need.
  std::vector<int> find_carries(const std::vector<int>& exits) const {
    const int loop = flow_[exits[0]].loop;
    std::vector<int> carries;
    std::unordered_set<int> seen;
    for (std::vector<int> pending = exits; !pending.empty();) {
      const int node = pending.back();
      pending.pop_back();
      if (flow_[node].role == Role::loop_merge && flow_[node].loop == loop) carries.push_back(node);
      for (const Edge input : index_.inputs(node)) {
        const FlowNode& from = flow_[input.node];
        const bool is_inside = !from.is_dead && std::ranges::binary_search(from.guard, in_loop(loop));
        if (is_inside && !flow_.is_replaced(input) && seen.insert(input.node).second) pending.push_back(input.node);
      }
    }
    std::ranges::sort(carries);
    return carries;
  }

  void add_loop(const std::vector<int>& exits, Edge condition) {
    proto::NodeDef& caller = add(exits.back(), "While", "loop");
    Call call = {.carries = find_carries(exits)};
    Region test(*this, call, with(guard_, in_loop(flow_[exits[0]].loop)));
    Region step(*this, call, with(test.guard_, {condition, 1}));
    test.add_input(test.add_result(condition.node), exits[0], condition);
    for (const int merge : call.carries) {
      const int next = flow_.choice(merge, 1).node;
      flow_.refuse_fault(next);
      add_inputs(caller, flow_.choice(merge, 0).node);
      step.add_inputs(step.add_result(next), next);
    }
    test.add_needed();
    step.add_needed();
    for (std::size_t i = 0; i < call.captures.size(); ++i)
      step.results_.push_back(argument_name(call.carries.size() + i));
    test.write_function("cond", *(*caller.mutable_attr())["cond"].mutable_func());
    step.write_function("body", *(*caller.mutable_attr())["body"].mutable_func());
    add_captures(caller, call);
    for (const int exit : exits) {
      const auto place = std::ranges::lower_bound(call.carries, flow_.origin_of(index_.inputs(exit)[0]).node);
      if (flow_[exit].subject != condition) index_.fail(exit, "its loop has more than one LoopCond");
      add(exit, pass_op).add_input(fmt::format("{}:{}", caller.name(), place - call.carries.begin()));
    }
  }

  Source& source_;
  const FlowGraph& flow_;
  const NodeIndex& index_;
  const Region* outer_ = nullptr;
  Call* call_ = nullptr;
  Guard guard_;
  int depth_ = 0;
  std::unordered_set<int> needed_;
  std::priority_queue<std::pair<int, int>> pending_;  // Schedule positions, with their nodes.
  std::list<std::pair<int, proto::NodeDef>> nodes_;   // Each with the index of its original node.
  std::vector<std::string> results_;
};

void need_outputs(Region& top, const FlowGraph& flow, const ImportOptions& options) {
  const NodeIndex& index = flow.index();
  for (const std::string& name : options.outputs) {
    const Edge edge = index.resolve(name);
    if (flow.is_replaced(edge)) continue;
    if (index[edge.node].op() != "Const") flow.require_visible(edge.node, edge, {});
    if (flow[edge.node].source) index.fail<InvalidArgument>(edge.node, "it is not imported; ask for its input");
    top.need(edge.node);
  }
  // All nodes ahead of the control flow are kept, and the importer prunes them, since it also needs the initializers.
  for (int node = 0; node < index.size(); ++node) {
    const bool is_at_top = flow.is_visible({node}, {}) && !flow[node].source && !flow.is_replaced({node});
    if (!flow[node].follows_flow || (options.outputs.empty() && is_at_top)) top.need(node);
  }
}

}  // namespace
}  // namespace dataflow

std::optional<proto::GraphDef> restructured(const proto::GraphDef& file, const ImportOptions& options,
                                            Location location) {
  using namespace dataflow;
  if (std::ranges::all_of(file.node(), [](const auto& node) { return role_of(node) == Role::other; })) return {};
  const NodeIndex index(file.node(), location);
  const FlowGraph flow(index, options);
  proto::GraphDef result;
  *result.mutable_versions() = file.versions();
  *result.mutable_library() = file.library();
  const std::int64_t most_nodes = 100'000 + 16 * std::int64_t{index.size()};
  Source source = {flow, schedule(flow), find_array_carriers(index), *result.mutable_library(), most_nodes};
  Region top(source);
  need_outputs(top, flow, options);
  top.add_needed();
  top.add_replaced();
  top.write(*result.mutable_node());
  return result;
}

}  // namespace symgrad::detail
