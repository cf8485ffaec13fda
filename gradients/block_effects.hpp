#pragma once

#include "../autodiff/graph/body.hpp"

namespace symgrad::detail {

/// Moves the writes of `with_effects` out of a body that always runs, so that it stays pure and may run twice.
/// The body gives their operands as further results, and they are built again after it.
class BlockEffects {
 public:
  /// Make it just before the body's builder.
  explicit BlockEffects(const Graph& graph);

  /// As `builder.finish`, without arguments. Any other write, or one whose output is used, is still an error.
  Closure finish(BodyBuilder& builder, Outputs results);
  /// Takes all results of the closure, builds the writes again, and returns the user's results, each of which runs
  /// them.
  Outputs attach_to(Outputs results) const;

 private:
  void seal_effects(const Outputs& results);

  GraphData& graph_;
  int first_node_;
  std::size_t result_count_ = 0;
  std::vector<const NodeData*> writes_;                             // In the order in which they were built.
  std::unordered_map<Value, std::size_t, ValueHash> result_index_;  // Which result holds an operand of a write.
};

}  // namespace symgrad::detail
