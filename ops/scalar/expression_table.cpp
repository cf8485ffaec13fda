#include "expression_table.hpp"

#include <bit>
#include <cmath>

#include "../../autodiff/tensor/hash.hpp"

namespace symgrad::detail {

ExpressionTable& ExpressionTable::of(GraphData& graph) {
  if (graph.expressions == nullptr) graph.expressions = std::make_shared<ExpressionTable>();
  return *graph.expressions;
}

std::uint64_t ExpressionTable::id_of(Value value) {
  constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63;
  return sign_bit | static_cast<std::uint64_t>(value.node->id) << 32 | static_cast<std::uint64_t>(value.slot);
}

std::uint64_t ExpressionTable::id_of(double number) { return std::bit_cast<std::uint64_t>(std::abs(number)); }

std::uint64_t ExpressionTable::hash_of(const Key& key) {
  std::uint64_t hash = std::hash<const void*>()(key.kind);
  for (const std::uint64_t operand : key.operands) hash = mix(hash ^ operand);
  return hash;
}

// A node that has moved into a body cannot be reused. Nor can a gradient's node outside a gradient rule, since the
// compiler may factor its sums, which it may not do to a user's.
bool ExpressionTable::is_usable(const NodeData& node, const GraphData& graph) {
  return !node.is_sealed && (!node.is_in_gradient || graph.open_gradient_rules > 0);
}

}  // namespace symgrad::detail
