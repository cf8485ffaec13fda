// Any value can be fed, even a constant. But builders copy the extents and the elements that they know into the nodes
// that they make, which a feed would then contradict. So they leave a mark, and a run refuses such a feed.
#pragma once

#include <span>

#include "node_data.hpp"

namespace symgrad::detail {

/// Records that the nodes built from now on may assume the known extents of `value` on these axes.
void rely_on_extents(const Output& value, int first_axis, int end_axis);

/// Records that what is built assumes the elements of this constant.
void rely_on_elements(Value constant);

/// Records that a loop, a branch or the like that is being built assumes the type of `value`.
void rely_in_body(GraphData& graph, Value value);

/// For each of `feeds`, a node that was built on its known elements, or null if it may be given any others in a run
/// that needs `roots`.
std::vector<const NodeData*> find_reliance(GraphData& graph, std::span<const Value> feeds,
                                           std::span<const NodeData* const> roots);

/// True if `data` agrees with all that is known about the elements of `value`.
bool has_known_elements(Value value, const std::byte* data);

}  // namespace symgrad::detail
