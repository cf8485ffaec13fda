// The kernel of ops that assemble their output from blocks of their inputs.
#pragma once

#include "../../autodiff/cpu/strided_copy.hpp"
#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// An input number that stands for one element of zero, in any dtype.
inline constexpr int zero_input = -1;

/// One block of output 0. Offsets count bytes.
struct CopyPart {
  StridedCopy copy;
  int input = 0;
  std::int64_t to_offset = 0;
  std::int64_t from_offset = 0;
  std::int64_t first_piece = 0;  // Set by `prepare_copies`.
};

/// Adds one stage for all `parts`, which must come from `PrepareContext::array` and must not overlap.
void prepare_copies(PrepareContext& c, std::span<CopyPart> parts);

/// Elements picked along each axis: `extents[a]` of them, from `starts[a]` on, `steps[a]` apart.
struct Window {
  Dims starts, steps, extents;
};

/// Adds stages that write `input`, read with `strides`, to a window of output 0, and the scalar `filler` elsewhere.
void prepare_padded_copy(PrepareContext& c, Window window, int input, Dims strides, int filler = zero_input);

}  // namespace symgrad::detail
