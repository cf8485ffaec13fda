#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "../registry.hpp"

namespace symgrad::detail::sparsity {

/// The most entries that a pattern may have. Building the derivative takes about 50 bytes for each.
inline constexpr std::int64_t most_entries = std::int64_t{1} << 28;

/// Where a matrix may be nonzero, in compressed sparse row form, with the columns of each row ascending.
struct Pattern {
  std::int64_t column_count = 0;
  std::vector<std::int64_t> starts = {0};  // Each row's offset in `columns`, and then the end.
  std::vector<std::int32_t> columns = {};

  /// Makes a pattern from pairs of a row and a column, which may come in any order and repeat.
  static Pattern of(std::int64_t row_count, std::int64_t column_count,
                    std::vector<std::array<std::int32_t, 2>> entries);

  std::int64_t row_count() const { return std::ssize(starts) - 1; }
  std::span<const std::int32_t> row(std::int64_t i) const {
    return std::span(columns).subspan(starts[i], starts[i + 1] - starts[i]);
  }
  Pattern transposed() const;
  /// The union of a square pattern and its transpose.
  Pattern mirrored() const;
  bool operator==(const Pattern&) const = default;
};

/// The pattern of the Jacobian of `y` for `x`, in every run. Both have known extents, or ones that constants settle.
/// Runs can no longer feed the constants on which it rests.
Pattern find_pattern(const Output& y, const Output& x, const GradientRegistry& registry);

/// The number of elements of a value. It is an error if that is unknown or too large for a pattern.
std::int64_t elements_for_pattern(const Output& value, const Shape& shape);

}  // namespace symgrad::detail::sparsity
