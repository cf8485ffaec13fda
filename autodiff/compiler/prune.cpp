#include "prune.hpp"

#include <algorithm>
#include <unordered_map>

#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"

namespace symgrad::detail {
namespace {

using Feeds = std::unordered_map<Value, Value, ValueHash>;

// A write changes the variable itself, even where the variable's readers see a feed.
bool reads_feed(const NodeData& node, int input, const Feeds& feeds) {
  return feeds.contains(node.inputs[input]) && input >= node.written_variables();
}

struct Needed {
  std::vector<NodeData*> nodes;
  std::unordered_map<const NodeData*, std::vector<Value>> copies;
  std::vector<NodeData*> run_for_effect;
};

Needed find_needed(const Request& request, const Feeds& feeds) {
  Needed needed;
  const auto need = [&](NodeData* node) {
    if (needed.copies.try_emplace(node).second) needed.nodes.push_back(node);
  };
  const auto run = [&](NodeData* node) {
    if (node->output_count() == 1 && feeds.contains({node})) return;
    need(node);
    needed.run_for_effect.push_back(node);
  };
  for (const Value fetch : request.fetches) {
    if (!feeds.contains(fetch)) need(fetch.node);
  }
  std::ranges::for_each(request.targets, run);
  for (std::size_t next = 0; next < needed.nodes.size(); ++next) {
    NodeData& node = *needed.nodes[next];
    for (int i = 0; i < node.input_count(); ++i) {
      if (!reads_feed(node, i, feeds)) need(node.inputs[i].node);
    }
    std::ranges::for_each(node.controls, run);
    if (node.written_variables() > 0) needed.run_for_effect.push_back(&node);
  }
  std::ranges::sort(needed.nodes, {}, &NodeData::id);
  return needed;
}

void refuse_missing_feeds(const std::vector<NodeData*>& nodes) {
  std::string missing;
  for (const NodeData* node : nodes) {
    if (node->op != &placeholder_op()) continue;
    const ValueType& type = node->outputs[0];
    const std::string what = fmt::format("\"{}\", {}", node->name, describe(type.dtype, to_shape(type.shape)));
    missing += "\n  " + located(node->location, what);
  }
  if (!missing.empty()) fail<FailedPrecondition>("the run needs a feed for each of these placeholders:{}", missing);
}

}  // namespace

Pruned prune(const Request& request, const std::vector<ValueType>& feed_types) {
  Pruned pruned = {{make_unnamed_graph()}, {}};
  Program& program = pruned.program;
  const auto add_argument_for = [&](const NodeData* origin, const ValueType& type) {
    program.graph->origin = origin;
    return program.arguments.emplace_back(add_argument(*program.graph, type));
  };
  Feeds feeds;
  for (std::size_t i = 0; i < request.feeds.size(); ++i) {
    const Value feed = request.feeds[i];
    if (feeds.contains(feed)) fail("{} is fed twice", describe(*feed.node));
    feeds[feed] = add_argument_for(feed.node, feed_types[i]);
  }
  Needed needed = find_needed(request, feeds);
  refuse_missing_feeds(needed.nodes);
  const auto copy_of = [&](Value value) { return needed.copies[value.node][value.slot]; };
  for (NodeData* node : needed.nodes) {
    if (node->op == &variable_op()) {
      pruned.variables.push_back(node);
      needed.copies[node] = {add_argument_for(node, node->outputs[0])};
    } else if (!node->outputs.empty()) {
      std::vector<Value> inputs = node->inputs;
      for (int i = 0; i < node->input_count(); ++i) {
        inputs[i] = reads_feed(*node, i, feeds) ? feeds[inputs[i]] : copy_of(inputs[i]);
      }
      needed.copies[node] = clone_node(*program.graph, *node, std::move(inputs));
    }
  }
  for (const Value fetch : request.fetches)
    program.results.push_back(feeds.contains(fetch) ? feeds[fetch] : copy_of(fetch));
  for (const NodeData* node : needed.run_for_effect) {
    const std::vector<Value>& outputs = needed.copies[node];
    program.kept.insert(program.kept.end(), outputs.begin(), outputs.end());
  }
  return pruned;
}

}  // namespace symgrad::detail
