// The inner loop of Resample: a sparse matrix times each block of an array.
#pragma once

#include <cstdint>

namespace symgrad::detail {

/// The array is seen as [blocks, sources, width], and the result as [blocks, results, width].
template <class T>
struct WeightedSlices {
  struct Term {
    std::int64_t offset;  // The offset of a slice within its block, in elements.
    T weight;
  };

  const T* in;
  T* out;
  std::int64_t sources, results, width;
  const Term* terms;
  const std::int64_t* starts;  // Result r sums the terms from starts[r] up to starts[r + 1].
  const std::int64_t* runs;    // runs[r] results from r on are plain copies of consecutive slices, as inside a padding.
};

template <class T>
struct WeightedSliceKernels {
  /// Writes the slices from `first` up to `last`, which are numbered through all blocks.
  void (*sum)(const WeightedSlices<T>& slices, std::int64_t first, std::int64_t last);
};

}  // namespace symgrad::detail
