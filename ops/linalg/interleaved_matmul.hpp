#pragma once

#include <optional>
#include <vector>

#include "matmul.hpp"

namespace symgrad::detail {

/// `transpose(matmul(a, b, options), permutation)` as one op, which writes each row of each matrix where the transpose
/// would put it. Nothing for a small result, or unless the last two axes become a batch axis and a matrix's own.
std::optional<Output> interleaved_matmul(const Node& product, MatMulOptions options, std::vector<int> permutation);

}  // namespace symgrad::detail
