#pragma once

#include "batcher.hpp"

namespace symgrad::detail {

/// About how many bytes each row holds at once when `body` is batched on these arguments, as an int64 scalar.
/// None if that is at most a few times the row's results, which must be held anyway.
std::optional<Output> working_bytes_of_row(const Body& body, const RowList& arguments);

}  // namespace symgrad::detail
