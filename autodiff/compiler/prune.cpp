#include "prune.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "../cpu/costs.hpp"
#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"
#include "../graph/node_map.hpp"
#include "scalar_tape.hpp"

namespace symgrad::detail {
namespace {

class Pruner {
 public:
  Pruner(const Request& request, bool makes_tapes)
      : request_(request), makes_tapes_(makes_tapes), states_(0, end_of_ids(request)) {}

  Pruned run(const std::vector<ValueType>& feed_types) && {
    add_feeds(feed_types);
    find_needed();
    refuse_missing_feeds();
    states_.for_each([&](NodeData& node, State& state) {
      if (state.is_needed) take(node, state);
    });
    end_tape(by_the_run);
    Program& program = pruned_.program;
    for (const Value fetch : request_.fetches)
      program.results.push_back(is_fed(fetch) ? feeds_[fetch] : copy_of(fetch));
    for (NodeData* node : run_for_effect_) {
      for (const Value output : values_of(*node)) program.kept.push_back(copy_of(output));
    }
    return std::move(pruned_);
  }

 private:
  static constexpr int by_the_run = std::numeric_limits<int>::max();

  struct State {
    Value copy = {};  // The copy of its first output.
    int last_reader = 0;
    bool is_on_tape = false;
    bool is_needed = false;
    bool has_feed = false;  // One of its outputs is fed.
  };

  bool is_fed(Value value) const {
    const State* state = states_.find(*value.node);
    return state != nullptr && state->has_feed && feeds_.contains(value);
  }

  // A write changes the variable itself, even where the variable's readers see a feed.
  bool reads_feed(const NodeData& node, int input) const {
    return is_fed(node.inputs[input]) && input >= node.written_variables();
  }

  Value copy_of(Value value) {
    Value& first = states_.find(*value.node)->copy;
    if (first.node == nullptr) first = {&copy_node(*pruned_.program.graph, *value.node, {})};  // A constant.
    return {first.node, first.slot + value.slot};
  }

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
    const auto need = [&](NodeData* node, int reader = by_the_run) {
      State& state = states_[*node];
      state.is_needed = true;
      state.last_reader = std::max(state.last_reader, reader);
    };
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
        if (!reads_feed(node, i)) need(node.inputs[i].node, node.id);
      }
      ++needed_count_;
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

  // A tape grows until some other node reads from it. A constant may only be needed on tapes, so it waits for a reader.
  void take(NodeData& node, State& state) {
    if (makes_tapes_ && needed_count_ >= costs::least_tape_ops) {
      if (node.op == &constant_op()) return;
      state.is_on_tape = !state.has_feed && tape_.try_add(node, unfed_constant_);
      if (state.is_on_tape) return;
      const auto is_on_tape = [&](Value input) { return !is_fed(input) && states_.find(*input.node)->is_on_tape; };
      if (std::ranges::any_of(node.inputs, is_on_tape)) end_tape(node.id);
    }
    state.copy = {copy(node)};
  }

  void end_tape(int first_reader) {
    const bool is_long = tape_.nodes().size() >= costs::least_tape_ops;
    std::vector<NodeData*> results;
    for (NodeData* node : tape_.nodes()) {
      State& state = *states_.find(*node);
      state.is_on_tape = false;
      if (!is_long) state.copy = {copy(*node)};
      if (is_long && state.last_reader >= first_reader) results.push_back(node);
    }
    if (is_long) {
      const auto outer = [&](Value value) { return is_fed(value) ? feeds_[value] : copy_of(value); };
      NodeData& made = tape_.add_node(*pruned_.program.graph, results, outer, unfed_constant_);
      for (int slot = 0; slot < made.output_count(); ++slot) states_.find(*results[slot])->copy = {&made, slot};
    }
    tape_.clear();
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
  bool makes_tapes_;
  NodeMap<State> states_;
  std::size_t needed_count_ = 0;
  ScalarTape tape_;
  std::function<const Tensor*(Value)> unfed_constant_ = [this](Value value) {
    return is_fed(value) ? nullptr : constant_of(value);
  };
  std::unordered_map<Value, Value, ValueHash> feeds_;
  std::vector<NodeData*> run_for_effect_;
  std::vector<const NodeData*> unfed_;  // In reverse order.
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

Pruned prune(const Request& request, const std::vector<ValueType>& feed_types, bool makes_tapes) {
  return Pruner(request, makes_tapes).run(feed_types);
}

}  // namespace symgrad::detail
