// What can be told about values while a model is imported. Exporters compute axes, paddings and shapes with nodes.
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

  /// The elements of `value`, if they follow from constants and known extents alone, and are not very many.
  /// What is built on them no longer reads the values that they came from, so those become bypassed.
  std::optional<Tensor> take(const Output& value);
  /// The same, for a look that nothing is built on yet.
  std::optional<Tensor> peek(const Output& value);
  /// For a bool of one element.
  std::optional<bool> truth(const Output& value);
  /// True if no feed, variable or random op goes into `value`.
  bool is_from_constants(const Output& value) { return origin_of(Handles::value(value)) != Origin::run; }
  /// A constant in place of `value`, if that is a few integers or bools that are known.
  Output folded(const Output& value);

  /// Says that the elements of this small integer tensor are extents, or are made of them by sums and products.
  void note_never_negative(const Output& value);
  /// Calls `build`, and forgets what it has noted. A branch that is not taken proves nothing about its extents.
  void without_lasting_notes(const std::function<void()>& build);
  bool is_never_negative(Extent element) const;
  bool is_never_negative(const Output& value) const;

  /// The user has asked for this value, so it is never bypassed.
  void keep(const Output& value);
  /// Marks the values between `operands` and `result` as bypassed, unless one of them must be kept.
  [[nodiscard]] bool bypass(const Output& result, const Outputs& operands);
  /// False for a node from before the import.
  bool is_imported(const NodeData& node) const { return node.id >= first_node_; }

 private:
  enum class Origin { small_constants, large_constants, run };

  Origin origin_of(Value value);
  bool is_constant(Value value) { return origin_of(value) == Origin::small_constants; }
  std::optional<Tensor> at_hand(Value value) const;
  std::optional<Tensor> evaluate(Value value);

  GraphData& graph_;
  ImportedModels& model_;
  int first_node_;
  std::vector<Origin> origins_;  // By node id, as far as it has been asked for.
  std::unordered_map<Value, std::optional<Tensor>, ValueHash> evaluated_;
  std::unordered_set<const NodeData*> kept_;
  std::vector<Extent> never_negative_;
  std::int64_t work_ = 0;
};

}  // namespace symgrad::detail::onnx_import
