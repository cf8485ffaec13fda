// Making a value larger by padding or repeating it, and blanking a part of it.
#pragma once

#include <array>
#include <vector>

#include "shape.hpp"

namespace symgrad {

/// For each axis, how many elements go before and after: a list such as `{{1, 1}, {0, 2}}`, or an integer matrix.
class Paddings {
 public:
  ///@{
  /// A pair {before, after} for each axis.
  Paddings(std::initializer_list<std::array<std::int64_t, 2>> pairs) : pairs_(pairs) {}
  Paddings(std::vector<std::array<std::int64_t, 2>> pairs) : pairs_(std::move(pairs)) {}
  ///@}
  /// An int32 or int64 matrix of shape [axes, 2].
  Paddings(const Output& matrix) : matrix_(matrix) {}

  /// \private
  /// The matrix, of shape [axes, 2], in `graph`.
  Output output_in(const Graph& graph) const;

 private:
  std::vector<std::array<std::int64_t, 2>> pairs_;
  std::optional<Output> matrix_;
};

/// Pads `x` with zeros.
Output pad(Input x, const Paddings& paddings);
/// Pads `x` with the scalar `value`.
Output pad(Input x, const Paddings& paddings, Input value);

/// Repeats `x` `multiples[a]` times along each axis `a`.
Output tile(Input x, const ShapeInput& multiples);

/// Zeroes each matrix in the last two axes, but for the diagonal and that many diagonals below and above it.
/// A negative count keeps the whole triangle.
Output band_part(Input x, Input below, Input above);

}  // namespace symgrad
