#pragma once

#include "matmul.hpp"

namespace symgrad::detail {

/// The lower or upper triangle of a square `matmul`, with zeros beside it. A large one takes about half the time.
Output triangle_of_product(const Output& a, const Output& b, MatMulOptions options, bool lower);

}  // namespace symgrad::detail
