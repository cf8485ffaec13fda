#pragma once

#include <string_view>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// A sum of products in Einstein's notation, such as `einsum("bij,bjk->bik", {a, b})`.
///
/// Each letter names an axis, and axes of one letter must have one extent. `...` stands for further axes, which
/// broadcast. A letter twice in one operand takes the diagonal. Without `->`, the result has those axes and then the
/// letters that appear once, sorted. Operands are multiplied from left to right, each pair as one matrix product.
Output einsum(std::string_view equation, const Inputs& operands);

}  // namespace symgrad
