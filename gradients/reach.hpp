// Which values of a body depend on which of its arguments, through the loops and branches in it.
#pragma once

#include <map>

#include "../autodiff/graph/body.hpp"

namespace symgrad::detail {

/// Propagates a property, such as being batched or having a tangent, from inputs to outputs. A transform must know
/// which carries of a loop will have it before it builds the step.
class Reach {
 public:
  using Flags = std::vector<bool>;

  /// `passes` says whether a node without a body hands the property from that input to that output.
  explicit Reach(std::function<bool(Value output, int input)> passes) : passes_(std::move(passes)) {}

  /// For each node of `body`, which of its outputs have the property.
  std::vector<Flags> of_nodes(const Body& body, const Flags& arguments);
  Flags of_outputs(NodeData& node, const Flags& inputs);
  /// Which arguments of the step of a Scan or a While have the property in some step: a fixed point over its carries.
  Flags of_step(const NodeData& loop, Flags inputs);

 private:
  const Flags& of_results(const BodyPointer& body, const Flags& arguments);

  std::function<bool(Value, int)> passes_;
  std::map<std::pair<BodyPointer, Flags>, Flags> known_;  // Without it, nested loops would take exponential time.
};

}  // namespace symgrad::detail
