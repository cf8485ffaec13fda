// A walk over a large graph spends most of its time on cache misses, one after another. So it prefetches some steps
// ahead: first a node, and once that has arrived, the producers of its inputs.
#pragma once

#include <algorithm>

#include "../tensor/memory.hpp"
#include "node_data.hpp"

namespace symgrad::detail {

/// How many nodes ahead of a walk `prefetch_producers` pays. `prefetch_node` goes twice as far ahead.
inline constexpr int look_ahead = 8;

// GCC takes a function that only prefetches for one without effect, and drops its calls unless they are inlined.
[[gnu::always_inline]] inline void prefetch_node(const NodeData& node) {
  const auto* bytes = reinterpret_cast<const char*>(&node);
  for (std::size_t offset = 0; offset < sizeof(NodeData); offset += alignment) __builtin_prefetch(bytes + offset);
}

/// The inputs whose producers are worth prefetching. The misses of a long list overlap by themselves.
inline std::span<const Value> first_inputs(const NodeData& node) {
  return std::span<const Value>(node.inputs).first(std::min<std::size_t>(node.inputs.size(), 3));
}

[[gnu::always_inline]] inline void prefetch_producers(const NodeData& node) {
  for (const Value input : first_inputs(node)) prefetch_node(*input.node);
}

/// For a walk through the ids of `graph` that is at `node`. `direction` is 1 or -1.
[[gnu::always_inline]] inline void prefetch_beyond(const GraphData& graph, const NodeData& node, int direction) {
  const int far = node.id + 2 * look_ahead * direction;
  if (far < 0 || far >= std::ssize(graph.nodes)) return;
  prefetch_node(graph.nodes[far]);
  prefetch_producers(graph.nodes[node.id + look_ahead * direction]);
}

/// For a walk forwards through a list that is at `place`.
[[gnu::always_inline]] inline void prefetch_beyond(std::span<NodeData* const> nodes, std::size_t place) {
  if (place + 2 * look_ahead >= nodes.size()) return;
  prefetch_node(*nodes[place + 2 * look_ahead]);
  prefetch_producers(*nodes[place + look_ahead]);
}

}  // namespace symgrad::detail
