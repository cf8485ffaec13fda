// What TensorFlow's ops that read and write diagonals share: the input `k` and the attr `align`.
#pragma once

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// Diagonals, by their places above the main one.
struct DiagonalBand {
  std::int64_t lowest, highest;

  std::int64_t count() const { return highest - lowest + 1; }
  /// Those that hold the diagonals of one matrix.
  int axes() const { return lowest == highest ? 1 : 2; }
  ///@{
  /// For matrices of that shape.
  Extent longest(const Extents& shape) const;
  void require_within(const InferContext& c, const Extents& shape) const;
  ///@}
};

/// Checks that input and the attr.
DiagonalBand infer_band(InferContext& c, int input);
DiagonalBand band_of(const Output& k);

/// How far `align` moves the diagonals `k` of a matrix, in rows of the length `longest`.
Output padding_before(const Node& node, const Output& k, const Output& rows, const Output& columns,
                      const Output& longest);

}  // namespace symgrad::detail
