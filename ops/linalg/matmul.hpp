#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// For `matmul`.
struct MatMulOptions {
  ///@{
  /// Swap the last two axes of that operand first, which costs nothing.
  bool transpose_a = false;
  bool transpose_b = false;
  ///@}
};

/// The matrix product over the last two axes. Any axes before them broadcast.
Output matmul(Input a, Input b, MatMulOptions options = {});

}  // namespace symgrad
