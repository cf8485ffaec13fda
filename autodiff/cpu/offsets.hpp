// From the number of an element in an iteration to its place in a strided array.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>

#include "../tensor/shape.hpp"

namespace symgrad::detail {

/// The offsets of position `index` of a row-major iteration over the first `axes` of `extents`, in arrays with these
/// strides. Several arrays share the divisions, and one axis needs none.
template <std::same_as<Dims>... Strides>
std::array<std::int64_t, sizeof...(Strides)> offsets_of(std::int64_t index, const Dims& extents, int axes,
                                                        const Strides&... strides) {
  std::array<std::int64_t, sizeof...(Strides)> offsets = {};
  const auto advance = [&](int axis, std::int64_t steps) {
    int array = 0;
    ((offsets[array++] += steps * strides[axis]), ...);
  };
  for (int axis = axes - 1; axis > 0; index /= extents[axis--]) advance(axis, index % extents[axis]);
  if (axes > 0) advance(0, index);
  return offsets;
}

/// Like `offsets_of`, for one array.
inline std::int64_t offset_of(std::int64_t index, const Dims& extents, int axes, const Dims& strides) {
  return offsets_of(index, extents, axes, strides)[0];
}

}  // namespace symgrad::detail
