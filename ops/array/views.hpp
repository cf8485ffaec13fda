// How `simplify` rules recognise views, and merge transposes.
#pragma once

#include <optional>
#include <vector>

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// True if `broadcast_to` made the value.
bool is_broadcast(Value value);

/// True for a view whose shape rule cannot fail in a run, whatever its unknown extents turn out to be.
bool only_rearranges(Value value);

/// If `transpose` made the value: for each of its axes, which axis of the input that is, counted from 0.
std::optional<std::vector<int>> permutation_of(Value value);

/// Like `transpose`, but a transpose of a transpose is one transpose, and one that moves no axis is none.
Output transposed_once(Output x, std::vector<int> permutation);

}  // namespace symgrad::detail
