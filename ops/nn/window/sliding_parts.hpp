// What the builders of convolutions and of pools share.
#pragma once

#include "../../../autodiff/graph/node_data.hpp"
#include "../../array/slice.hpp"
#include "sliding.hpp"

namespace symgrad::detail {

void check_sliding(const Output& x, const Sliding& s);

std::int64_t known_extent(const Output& x, int axis);

/// Limits the size of a window along an axis that is built as one node for each tap.
void check_few_taps(const SlidingAxis& axis);

Output sliced_along(const Output& x, int axis, const Slice& range);

/// The strided slice of `x`, which is already padded, that one tap covers over all window positions.
Output under_tap(const Output& x, int axis, const SlidingAxis& along, std::int64_t tap);

Output padded_along(const Output& x, int axis, std::int64_t before, std::int64_t after, const Input& filler = 0);

/// Makes "same" padding along one axis explicit or, if it depends on an unknown extent, adds it to `x`.
Output resolve_same_padding(const Output& x, int axis, SlidingAxis& along, SamePadding same, const Input& filler);

Output resolve_same_padding(Output x, Sliding& s, const Input& filler);

bool has_explicit_padding(const Sliding& s);

Output apply_on_images(std::string_view op, const Inputs& inputs, const Sliding& s);

Sliding with_axis_in_front(Sliding s);

Sliding without_first_axis(Sliding s);

/// Gives `joined` the first two axes of `like` in place of its first.
Output with_first_axes_of(const Output& like, const Output& joined);

}  // namespace symgrad::detail
