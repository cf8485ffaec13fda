#include "prune.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"
#include "../graph/node_map.hpp"

namespace symgrad::detail {
namespace {

class Pruner {
 public:
  explicit Pruner(const Request& request) : request_(request), states_(0, end_of_ids(request)) {}

  Pruned run(const std::vector<ValueType>& feed_types) && {
    add_feeds(feed_types);
    find_needed();
    refuse_missing_feeds();
    states_.for_each([&](NodeData& node, State& state) {
      if (state.is_needed) state.copy = copy(node);
    });
    Program& program = pruned_.program;
    for (const Value fetch : request_.fetches)
      program.results.push_back(is_fed(fetch) ? feeds_[fetch] : copy_of(fetch));
    for (NodeData* node : run_for_effect_) {
      for (const Value output : values_of(*node)) program.kept.push_back(copy_of(output));
    }
    return std::move(pruned_);
  }

 private:
  struct State {
    NodeData* copy = nullptr;
    bool is_needed = false;
    bool has_feed = false;  // For one of its outputs.
  };

  bool is_fed(Value value) const {
    const State* state = states_.find(*value.node);
    return state != nullptr && state->has_feed && feeds_.contains(value);
  }

  // A write changes the variable itself, even where the variable's readers see a feed.
  bool reads_feed(const NodeData& node, int input) const {
    return is_fed(node.inputs[input]) && input >= node.written_variables();
  }

  Value copy_of(Value value) const { return {states_.find(*value.node)->copy, value.slot}; }

  Value add_argument_for(const NodeData& origin, const ValueType& type) {
    Program& program = pruned_.program;
    program.graph->origin = &origin;
    return program.arguments.emplace_back(add_argument(*program.graph, type));
  }

  void add_feeds(const std::vector<ValueType>& types) {
    for (std::size_t i = 0; i < request_.feeds.size(); ++i) {
      const Value feed = request_.feeds[i];
      if (is_fed(feed)) fail("{} is fed twice", describe(*feed.node));
      feeds_[feed] = add_argument_for(*feed.node, types[i]);
      states_[*feed.node].has_feed = true;
    }
  }

  void find_needed() {
    const auto need = [&](NodeData* node) { states_[*node].is_needed = true; };
    const auto run = [&](NodeData* node) {
      if (node->output_count() == 1 && is_fed({node})) return;
      need(node);
      run_for_effect_.push_back(node);
    };
    for (const Value fetch : request_.fetches) {
      if (!is_fed(fetch)) need(fetch.node);
    }
    std::ranges::for_each(request_.targets, run);
    states_.sweep([&](NodeData& node, const State& state) {
      if (!state.is_needed) return;
      for (int i = 0; i < node.input_count(); ++i) {
        if (!reads_feed(node, i)) need(node.inputs[i].node);
      }
      std::ranges::for_each(node.controls, run);
      if (node.written_variables() > 0) run_for_effect_.push_back(&node);
      if (node.op == &placeholder_op()) unfed_.push_back(&node);
    });
  }

  void refuse_missing_feeds() const {
    std::string missing;
    for (const NodeData* node : unfed_ | std::views::reverse) {
      const ValueType& type = node->outputs[0];
      const std::string what = fmt::format("\"{}\", {}", node->name, describe(type.dtype, to_shape(type.shape)));
      missing += "\n  " + located(node->location, what);
    }
    if (!missing.empty()) fail<FailedPrecondition>("the run needs a feed for each of these placeholders:{}", missing);
  }

  // Null for a node without outputs, which only names other nodes to run.
  NodeData* copy(const NodeData& node) {
    if (node.op == &variable_op()) {
      pruned_.variables.push_back(&node);
      return add_argument_for(node, node.outputs[0]).node;
    }
    if (node.outputs.empty()) return nullptr;
    inputs_.clear();
    for (int i = 0; i < node.input_count(); ++i) {
      inputs_.push_back(reads_feed(node, i) ? feeds_[node.inputs[i]] : copy_of(node.inputs[i]));
    }
    return &copy_node(*pruned_.program.graph, node, inputs_);
  }

  const Request& request_;
  NodeMap<State> states_;
  std::unordered_map<Value, Value, ValueHash> feeds_;
  std::vector<NodeData*> run_for_effect_;
  std::vector<const NodeData*> unfed_;  // The last first.
  std::vector<Value> inputs_;
  Pruned pruned_ = {{make_unnamed_graph()}, {}};
};

}  // namespace

int end_of_ids(const Request& request) {
  int last = -1;
  for (const Value feed : request.feeds) last = std::max(last, feed.node->id);
  for (const Value fetch : request.fetches) last = std::max(last, fetch.node->id);
  for (const NodeData* target : request.targets) last = std::max(last, target->id);
  return last + 1;
}

Pruned prune(const Request& request, const std::vector<ValueType>& feed_types) {
  return Pruner(request).run(feed_types);
}

}  // namespace symgrad::detail
