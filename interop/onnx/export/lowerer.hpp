#pragma once

#include <map>

#include "../../../autodiff/compiler/merge.hpp"
#include "../../../autodiff/graph/body.hpp"

namespace symgrad::detail::onnx_export {

/// Owns a graph in which each new node is at once merged, folded, or replaced by its lowering or its expansion.
///
/// What stays is constants, arguments, ONNX nodes, and the three views that later nodes may undo: transposes, reshapes
/// and broadcasts. An op that ONNX cannot express stays too, since no output may turn out to need it.
class Lowerer {
 public:
  Lowerer();
  Lowerer(const Lowerer&) = delete;
  ~Lowerer() { graph_->observer = nullptr; }

  const std::shared_ptr<GraphData>& graph() const { return graph_; }

 private:
  using Replacement = std::optional<std::vector<Value>>;
  Replacement merge_or_replace(NodeData& node);
  Replacement replace(NodeData& node);
  Replacement lower(NodeData& node);

  std::shared_ptr<GraphData> graph_;
  Merger merger_{0};
  std::map<std::vector<std::int64_t>, Value> extents_;  // Shape values by their symbols, to merge equal ones.
  int depth_ = 0;
};

/// A lowered body with an argument of each type. `build` gets those, and returns the results.
Body lowered_body(const std::vector<ValueType>& arguments, const std::function<Outputs(const Outputs&)>& build);

}  // namespace symgrad::detail::onnx_export
