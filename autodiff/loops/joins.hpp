#pragma once

#include "kernel.hpp"

namespace symgrad::detail::loops {

/// The elementwise ops behind reductions of floats.
struct Joins {
  /// Combines a partial result with a term.
  const MapInstruction& (*op)(Reducer reducer, DType dtype);
  /// Reduces element i of `terms` into element i % width of `partials`, in order.
  void (*accumulate)(Reducer reducer, DType dtype, std::byte* partials, const std::byte* terms, std::int64_t count,
                     int width);
};

}  // namespace symgrad::detail::loops
