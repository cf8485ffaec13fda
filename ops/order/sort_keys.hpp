// One stable sort for all dtypes, on integer keys.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

/// An element of a line. Keys are ordered as the elements are, with -0 equal to 0, and all NaNs equal and largest.
struct KeyedPlace {
  std::int64_t key;
  std::int64_t place;

  bool operator<(const KeyedPlace& other) const { return key < other.key || (key == other.key && place < other.place); }
};

/// The loops of one dtype.
struct LineKeys {
  /// Makes an entry for each element. With `descends`, the keys have the opposite order.
  void (*list)(const std::byte* line, std::int64_t length, bool descends, KeyedPlace* entries);
  /// Copies the elements that the entries name.
  void (*pick)(const std::byte* line, const KeyedPlace* entries, std::int64_t count, std::byte* to);
};

LineKeys line_keys(DType dtype);

/// Stable, and in linear time. It overwrites `spare`, which has room for as many entries.
void sort_by_key(KeyedPlace* entries, KeyedPlace* spare, std::int64_t count);

}  // namespace symgrad::detail
