// What TensorFlow's ops that read and write diagonals share: the input `k` and the attr `align`.
#pragma once

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// A range of diagonals, by their offsets above the main one.
struct DiagonalBand {
  std::int64_t lowest, highest;

  std::int64_t count() const { return highest - lowest + 1; }
  /// How many axes hold the diagonals of one matrix.
  int axes() const { return lowest == highest ? 1 : 2; }
  ///@{
  /// For matrices of that shape: the length of the band's longest diagonal, and the check that they have the band.
  Extent longest(const Extents& shape) const;
  void require_within(const InferContext& c, const Extents& shape) const;
  ///@}
};

/// Reads the band from the input `k`, whose number is `input`, and checks it and the attr `align`.
DiagonalBand infer_band(InferContext& c, int input);
DiagonalBand band_of(const Output& k);

/// How much padding `align` puts before each diagonal `k`, when it is stored in a row of length `longest`.
Output padding_before(const Node& node, const Output& k, const Output& rows, const Output& columns,
                      const Output& longest);

}  // namespace symgrad::detail
