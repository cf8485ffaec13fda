#pragma once

#include "sort_keys.hpp"

namespace symgrad::detail {

struct ShortLineKernels {
  /// The longest line for which `sort` beats `sort_by_key`. It takes no longer ones.
  std::int64_t most_length;
  /// Sorts each of `lines` runs of `length` entries by itself, stably.
  void (*sort)(const KeyedPlace* from, KeyedPlace* to, std::int64_t lines, std::int64_t length);
};

}  // namespace symgrad::detail
