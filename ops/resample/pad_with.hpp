// Padding a value with its own elements. It is a template so that a program's own function of the same name wins (see
// ops/array/rearrange.hpp).
#pragma once

#include "../array/pad.hpp"

namespace symgrad {

/// What `pad_with` puts around the elements a b c.
enum class PadMode {
  /// c b | a b c | b a
  reflect,
  /// b a | a b c | c b
  symmetric,
  /// a a | a b c | c c
  edge,
  /// b c | a b c | a b
  circular
};

namespace detail {

Output padded_with(const Input& x, const Paddings& paddings, PadMode mode);

/// The gradient of `padded_with`: each element of the padding is added to the one that it came from.
Output padding_folded_back(const Output& y, const Paddings& paddings, PadMode mode);

}  // namespace detail

/// Pads `x` with its own elements, in the pattern of `mode`. A padding may be longer than its axis; the pattern then
/// goes on, as in NumPy.
template <int = 0>
Output pad_with(Input x, const Paddings& paddings, PadMode mode) {
  return detail::padded_with(x, paddings, mode);
}

}  // namespace symgrad
