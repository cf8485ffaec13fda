// The If node. Its inputs are the predicate, a vector of extents, and the captures, which both its bodies take.
//
// An extent of a result that the branches may disagree on is "open". Those come from the vector, which another If
// computes. So the shape rule never depends on the branch that is not taken, whose shapes may well be wrong.
#pragma once

#include "../../autodiff/graph/body.hpp"

namespace symgrad::detail {

const OpDef& if_op();

inline constexpr int first_if_capture = 2;

/// The body that an If node runs if its predicate is `taken`.
inline const Body& branch_of(const NodeContext& c, bool taken) {
  return *c.attr<BodyPointer>(taken ? "then_branch" : "else_branch");
}

void prepare_if(PrepareContext& c);
bool lower_if(LowerContext& c);

/// Builds an If node: first both branches, and then the node.
class IfBuilder {
 public:
  /// Throws unless `predicate` is a bool scalar.
  explicit IfBuilder(const Output& predicate);

  /// Calls `branch` to build one of the two. Returns its results as values of its own graph, to which ops may be added.
  Outputs build(bool taken, const std::function<Outputs()>& branch);
  /// The results must agree in dtype and rank, and may differ in extents.
  Outputs finish(const Outputs& then, const Outputs& otherwise);

 private:
  Outputs add_if(const Outputs& then, const Outputs& otherwise, const Input& extents, std::vector<std::int64_t> open);

  Output predicate_;
  Location location_;
  std::shared_ptr<Body> bodies_[2];
  Outputs captures_;
  std::vector<NodeData*> controls_;
};

}  // namespace symgrad::detail
