// Ops on float16 and bfloat16 compute in float32. The user's graph keeps such a node as it was built, and the compiler,
// the gradient walk and the exporters each replace it by its twin in float32.
#pragma once

#include "add_node.hpp"

namespace symgrad::detail {

/// The attr of a node whose kernel reads 16-bit floats in place of float32 inputs. See `Engine::widens_inputs`.
inline constexpr const char* widens_attr = "widens";

/// True if the node has that attr.
bool widens_inputs(const NodeData& node);

/// True if the node reads or makes 16-bit floats, and is not a cast, a source, a write or a body.
bool has_float32_twin(const NodeData& node);

/// True for such a node whose kernel cannot take them as they are.
bool needs_float32_twin(const NodeData& node);

/// Builds the node again on float32 casts of its 16-bit inputs, and with float32 for such a dtype among its attrs.
NodeSpec float32_twin(GraphData& graph, const NodeData& node);

/// The outputs of that twin, rounded to the dtypes of the node's.
std::vector<Value> through_float32(GraphData& graph, const NodeData& node);

/// The expansion of the node's op, which is built in float32 like any other arithmetic on 16-bit floats.
Outputs expansion_of(const Node& node);

/// True for a node that casts a 16-bit float to float32.
bool is_widening(const NodeData& node);

/// True if the node's kernel can read 16-bit floats in place of that input.
bool can_widen_input(const NodeData& node, int input);

/// True if the op does no arithmetic on its one float input, the first, so that a cast may as well come after it.
bool only_moves_first_input(const NodeData& node);

/// True for the result of a widening cast, or a view of it, that is too large to be worth a widened copy.
bool is_large_widening(Value value);

/// The 16-bit input of such a cast, and any other value as it is. A body captures that, and casts it inside.
Output before_large_widening(const Output& value);

}  // namespace symgrad::detail
