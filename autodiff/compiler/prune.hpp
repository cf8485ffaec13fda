#pragma once

#include <vector>

#include "program.hpp"

namespace symgrad::detail {

/// What a run asks of a user's graph.
struct Request {
  std::vector<Value> feeds;
  std::vector<Value> fetches;
  std::vector<NodeData*> targets;
  /// The values that the run's Observer sees.
  std::vector<Value> watched = {};
  /// The Observer sees every value and may change it, and nothing is committed.
  bool replays = false;

  bool operator==(const Request&) const = default;
};

/// One more than the largest id of a node that the request names or can need.
int end_of_ids(const Request& request);

struct Pruned {
  /// Its arguments are the feeds, then the variables. Every write is among its kept values.
  Program program;
  std::vector<const NodeData*> variables;
};

/// Copies the nodes that a request needs, in their order, with the feeds narrowed to `feed_types`.
///
/// Any value may be fed, and then hides its producer. A placeholder that is needed but not fed is a FailedPrecondition.
/// If `makes_tapes`, each long run of ops on scalars becomes one node.
Pruned prune(const Request& request, const std::vector<ValueType>& feed_types, bool makes_tapes);

}  // namespace symgrad::detail
