// Constant evaluation during an import. Exporters compute axes, paddings and shapes with nodes, and adapters need them
// as numbers. A value is "bypassed" once its readers use a folded or fused replacement; feeding it is then an error.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "../../../autodiff/graph/imported_models.hpp"

namespace symgrad::detail::onnx_import {

class KnownValues {
 public:
  KnownValues(GraphData& graph, ImportedModels& model)
      : graph_(graph), model_(model), first_node_(static_cast<int>(graph.nodes.size())) {}

  /// Evaluates `value`, if it is small and follows from constants and known extents alone. Marks its sources as
  /// bypassed.
  std::optional<Tensor> take(const Output& value);
  /// Like `take`, but marks nothing. The caller must not build on the result before it calls `bypass`.
  std::optional<Tensor> peek(const Output& value);
  /// Like `take`, for a bool of one element.
  std::optional<bool> truth(const Output& value);
  /// True if no feed, variable or random op goes into `value`.
  bool is_from_constants(const Output& value) { return origin_of(Handles::value(value)) != Origin::run; }
  /// A constant in place of `value`, if that is a few integers or bools that are known.
  Output folded(const Output& value);

  /// Records that this small integer tensor is non-negative, because it holds extents or their sums and products.
  void note_never_negative(const Output& value);
  /// Calls `build`, and then drops the signs that it has recorded, which need not hold if its branch is not taken.
  void with_temporary_notes(const std::function<void()>& build);
  bool is_never_negative(Extent element) const;
  bool is_never_negative(const Output& value) const;

  /// Protects a value that the user has asked for from being bypassed.
  void keep(const Output& value);
  /// Marks the values between `operands` and `result` as bypassed, unless one of them must be kept.
  [[nodiscard]] bool bypass(const Output& result, const Outputs& operands);
  /// False for a node from before the import.
  bool is_imported(const NodeData& node) const { return node.id >= first_node_; }

 private:
  enum class Origin { small_constants, large_constants, run };

  Origin origin_of(Value value);
  bool is_constant(Value value) { return origin_of(value) == Origin::small_constants; }
  std::optional<Tensor> already_known(Value value) const;
  std::optional<Tensor> evaluate(Value value);

  GraphData& graph_;
  ImportedModels& model_;
  int first_node_;
  std::vector<Origin> origins_;  // By node id, filled on demand.
  std::unordered_map<Value, std::optional<Tensor>, ValueHash> evaluated_;
  std::unordered_set<const NodeData*> kept_;
  std::vector<Extent> never_negative_;
  std::int64_t work_ = 0;
};

}  // namespace symgrad::detail::onnx_import
