// TensorFlow's ops that are built from symgrad's own.
#pragma once

#include <span>

#include "../importer.hpp"

namespace symgrad::detail {

struct ComposedOp {
  static constexpr std::size_t any_count = SIZE_MAX;

  std::string_view name;
  std::size_t inputs;
  Outputs (*build)(const proto::NodeDef& def, const Outputs& inputs);
  /// The names under which a function refers to its outputs, if those are not one list.
  std::array<std::string_view, 6> outputs = {};
};

std::span<const ComposedOp> batch_norm_ops();
std::span<const ComposedOp> image_ops();
std::span<const ComposedOp> small_ops();
std::span<const ComposedOp> list_ops();

/// Null if it is in none of those.
const ComposedOp* find_composed_op(std::string_view op);
NodeData& import_composed(Importer& importer, PendingNode& node);

}  // namespace symgrad::detail
