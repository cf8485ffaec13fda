// Any value can be fed, even a constant. But builders copy the extents and the elements that they know into the nodes
// that they make, which a feed would then contradict. So they leave a mark, and a run refuses such a feed.
#pragma once

#include <span>

#include "node_data.hpp"

namespace symgrad::detail {

/// Records that the nodes built from now on may take the known extents of `value` for granted.
void rely_on_shape(GraphData& graph, Value value);
void rely_on_shape(const Output& value);

/// Records that what is built takes the elements of this constant for granted.
void rely_on_elements(Value constant);

/// For each of `feeds`, a node that was built on its known elements, or null if it may be given any others.
/// The run needs no node after the id `last_needed`.
std::vector<const NodeData*> find_reliance(GraphData& graph, std::span<const Value> feeds, int last_needed);

/// True if `data` agrees with all that is known about the elements of `value`.
bool has_known_elements(Value value, const std::byte* data);

}  // namespace symgrad::detail
