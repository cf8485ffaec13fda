// The sparse gradient of a segment reduction, once its indices are sorted into groups.
#pragma once

#include "../../autodiff/graph/op_def.hpp"
#include "group_indices.hpp"
#include "row_sums.hpp"

namespace symgrad::detail {

/// Returns {rows, indices}. For each group, its row is the sum of the scaled rows of `grad` that its entries' segments
/// name.
Outputs sum_groups(const Output& grad, const Output& segment_ids, const IndexGroups& groups, SegmentScale scale);

/// If `rows` came from `sum_groups`: the data, sources, starts and weights of the `RowSums` that give them. A kernel
/// that reads each row once can then compute it on the fly. Otherwise nothing.
Outputs terms_of_sums(const Output& rows);

}  // namespace symgrad::detail
