#pragma once

#include <utility>

#include "node_data.hpp"

namespace symgrad::detail {

/// While it lives, new nodes stand for the user's node that `node` does.
class OriginScope {
 public:
  OriginScope(GraphData& graph, const NodeData& node)
      : graph_(graph), outer_(std::exchange(graph.origin, node.origin)) {}
  ~OriginScope() { graph_.origin = outer_; }
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;

 private:
  GraphData& graph_;
  const NodeData* outer_;
};

}  // namespace symgrad::detail
