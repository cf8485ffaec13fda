#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// The entries of a vector of indices, grouped by index. Every shape here is known before the indices are.
struct IndexGroups {
  Output order;     // The places of the entries, by ascending index and then by place.
  Output starts;    // Where each group starts in `order`, and then where the last ends; the rest is unspecified.
  Output distinct;  // The index of each group, in the dtype of the indices; the rest is unspecified.
  Output count;     // The number of groups.
};

/// Sorts in linear time. An index outside [0, limit) fails the run. Only for expansions: it has no gradient.
IndexGroups group_indices(const Output& indices, const Output& limit);

}  // namespace symgrad::detail
