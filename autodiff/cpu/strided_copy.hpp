#pragma once

#include "block_copy.hpp"
#include "tiling.hpp"

namespace symgrad::detail {

/// A copy between two strided arrays of one shape, in independent pieces.
class StridedCopy {
 public:
  StridedCopy() = default;
  /// Strides count elements. Those of the source may be zero or negative.
  StridedCopy(DType dtype, const Shape& shape, const Dims& to_strides, const Dims& from_strides);

  std::int64_t pieces() const { return tiling_.count(); }
  /// Roughly, in nanoseconds.
  double piece_cost() const {
    constexpr double call_cost = 5;
    constexpr double byte_cost = 0.04;
    return call_cost + byte_cost * static_cast<double>(tiling_.tile_size() * element_size_);
  }

  void run(void* to, const void* from, std::int64_t first_piece, std::int64_t last_piece) const;
  void run(void* to, const void* from) const { run(to, from, 0, pieces()); }

 private:
  Dims to_strides_;
  Dims from_strides_;
  std::int64_t element_size_ = 0;
  Tiling tiling_;
  BlockCopy copy_ = nullptr;
};

}  // namespace symgrad::detail
