// The inner loops of direct convolutions, which read images in place, without gathering patches. They know no geometry,
// and only follow lists of offsets.
#pragma once

#include <cstdint>
#include <span>

#include "../../../autodiff/cpu/prefetcher.hpp"
#include "../../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

/// The offsets of one row in the operand `a` and in the output. All offsets here count elements.
struct DirectRow {
  std::int64_t a, out;
};
struct DirectTerm {
  std::int64_t a, b;
  std::int64_t depth;  // Above 0.
};

/// Each row of `out` is a sum over the same terms.
struct DirectSum {
  std::span<const DirectRow> rows;
  std::span<const DirectTerm> terms;
  std::int64_t columns;
  std::int64_t a_step = 0, b_step = 0;  // The strides along the depth of a term.
  bool accumulate = false;
  /// If it is set, `multiply` steps it once for each term of each strip of rows.
  Prefetcher* ahead = nullptr;
};

using DirectLoop = void (*)(const DirectSum& sum, void* out, const void* a, const void* b);

struct DirectLoops {
  /// out[row.out + j] = Σ a[row.a + term.a + k a_step] b[term.b + k b_step + j], over terms and their depths. The
  /// columns must fit in a panel, and b is read in whole vectors.
  DirectLoop multiply;
  /// out[row.out + j] = Σ a[row.a + term.a + j] b[term.b + j], over terms.
  DirectLoop depthwise;
  /// out[term.b + j] += Σ a[row.a + term.a + j] b[row.out + j], over rows. It writes whole vectors.
  DirectLoop depthwise_filter;
};

struct DirectKernels {
  DirectLoops float32, float64;
  std::int64_t vector_bytes, panel_bytes;

  const DirectLoops& for_dtype(DType dtype) const { return by_float(dtype, float32, float64); }
};

}  // namespace symgrad::detail
