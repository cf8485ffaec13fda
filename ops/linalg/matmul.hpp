#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Options of `matmul`.
struct MatMulOptions {
  ///@{
  /// Swap the last two axes of that operand first, which costs nothing.
  bool transpose_a = false;
  bool transpose_b = false;
  ///@}
};

/// The matrix product over the last two axes. Any axes before them broadcast. As in NumPy, a vector counts as a row on
/// the left and as a column on the right, whether or not it is transposed, and the result lacks that axis.
Output matmul(Input a, Input b, MatMulOptions options = {});

}  // namespace symgrad
