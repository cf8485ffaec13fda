#pragma once

#include <optional>
#include <vector>

#include "matmul.hpp"

namespace symgrad::detail {

/// `transpose(matmul(a, b, options), permutation)` as one op, which writes each row of each matrix where the transpose
/// would put it. Empty for a small result. Also empty unless the permutation ends with a batch axis and then a matrix
/// axis.
std::optional<Output> interleaved_matmul(const Node& product, MatMulOptions options, std::vector<int> permutation);

}  // namespace symgrad::detail
