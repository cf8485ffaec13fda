// The walk over the nodes of a body that calls their batching rules.
#pragma once

#include "batcher.hpp"

namespace symgrad::detail {

/// The results of `body`, or none if one of its values may have another shape in each row.
std::optional<RowList> batch_by_rules(Batcher& batcher, const Body& body, const RowList& arguments);

/// True for a Scan with a batched number of steps whose slices, and no other inputs, are padded to the longest row's
/// steps. See `Rows::padded_steps`.
bool takes_padding(const NodeData& node, const RowList& inputs);

/// True if the op reads only the shape of that input, which all rows share.
bool is_only_measured(const NodeData& node, int input);

}  // namespace symgrad::detail
