#include "fuse.hpp"

#include <algorithm>
#include <tuple>

#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"
#include "disjoint_sets.hpp"
#include "map_kernel.hpp"
#include "rewriter.hpp"

namespace symgrad::detail {
namespace {

// Keeps the registers of a region within the caches.
constexpr std::size_t most_ops_in_region = 96;

using Region = std::span<NodeData* const>;

bool can_fuse(const NodeData& producer, const NodeData& consumer) {
  return producer.op->engine->map && consumer.op->engine->map && producer.outputs[0].shape == consumer.outputs[0].shape;
}

// Sorts the nodes so that each region is one run of them, and returns those runs.
//
// A node's depth is the most unfusable edges on a path from it to the end. Only nodes of equal depth are joined, so no
// path can leave a region and come back.
std::vector<Region> find_regions(std::vector<NodeData*>& nodes, std::size_t graph_size) {
  std::vector<int> depth(graph_size);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    for (const Value input : (*node)->inputs) {
      const int through_node = depth[(*node)->id] + (can_fuse(*input.node, **node) ? 0 : 1);
      depth[input.node->id] = std::max(depth[input.node->id], through_node);
    }
  }
  DisjointSets sets(graph_size);
  for (const NodeData* node : nodes) {
    for (const Value input : node->inputs) {
      if (depth[input.node->id] == depth[node->id]) sets.join(input.node->id, node->id);
    }
  }
  std::ranges::sort(nodes, {},
                    [&](NodeData* node) { return std::tuple(-depth[node->id], sets.find(node->id), node->id); });
  std::vector<Region> regions;
  for (std::size_t first = 0, last = 1; first < nodes.size(); ++last) {
    const bool continues = last < nodes.size() && sets.find(nodes[last]->id) == sets.find(nodes[first]->id);
    if (continues && last - first < most_ops_in_region) continue;
    regions.emplace_back(nodes.data() + first, last - first);
    first = last;
  }
  return regions;
}

std::vector<bool> find_escaping(const Program& program, const std::vector<Region>& regions) {
  std::vector<const Region*> region_of(program.graph->nodes.size());
  std::vector<bool> escapes(region_of.size());
  for (const Region& region : regions) {
    for (const NodeData* node : region) {
      region_of[node->id] = &region;
      for (const Value input : node->inputs) {
        if (region_of[input.node->id] != &region) escapes[input.node->id] = true;
      }
    }
  }
  for (const Value result : program.results) escapes[result.node->id] = true;
  for (const Value kept : program.kept) escapes[kept.node->id] = true;
  return escapes;
}

void replace_region(Rewriter& rewriter, Region region, const std::vector<bool>& escapes) {
  const auto body = std::make_shared<Body>(Body{make_unnamed_graph(), {}, {}});
  std::unordered_map<Value, Value, ValueHash> inner;
  std::vector<Value> inputs;
  std::vector<Value> escaping;
  std::vector<DType> dtypes;
  for (NodeData* node : region) {
    std::vector<Value> operands;
    for (const Value input : node->inputs) {
      if (!inner.contains(input)) {
        body->graph->origin = input.node->origin;
        inner[input] = body->arguments.emplace_back(add_argument(*body->graph, input.type()));
        inputs.push_back(rewriter[input]);
      }
      operands.push_back(inner[input]);
    }
    inner[{node}] = clone_node(*body->graph, *node, std::move(operands))[0];
    if (!escapes[node->id]) continue;
    body->results.push_back(inner[{node}]);
    escaping.push_back({node});
    dtypes.push_back(node->outputs[0].dtype);
  }
  rewriter.target().origin = region.back()->origin;
  const Attrs attrs = {{"body", BodyPointer(body)}, {"Tout", dtypes}};
  const std::vector<Value> outputs = add_node(rewriter.target(), {&fused_op(), inputs, attrs});
  for (std::size_t i = 0; i < outputs.size(); ++i) rewriter.replace(escaping[i], outputs[i]);
}

}  // namespace

Program fuse(const Program& program) {
  Rewriter rewriter(program);
  std::vector<NodeData*> nodes = rewriter.nodes();
  const std::vector<Region> regions = find_regions(nodes, program.graph->nodes.size());
  const std::vector<bool> escapes = find_escaping(program, regions);
  for (const Region region : regions) {
    if (region.size() == 1) {
      rewriter.keep(*region[0]);
    } else {
      replace_region(rewriter, region, escapes);
    }
  }
  return rewriter.finish();
}

}  // namespace symgrad::detail
