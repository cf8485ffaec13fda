#include "rotary.hpp"

#include <algorithm>
#include <cmath>

#include "../../autodiff/graph/node_data.hpp"
#include "../array/dims.hpp"
#include "../array/fill.hpp"
#include "../array/join.hpp"
#include "../array/moved_axes.hpp"
#include "../array/slice.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/short_floats.hpp"

namespace symgrad::detail {
namespace {

std::vector<double> frequencies_of(const RotaryOptions& options, std::int64_t width) {
  if (!options.frequencies.empty()) {
    if (std::ssize(options.frequencies) != width / 2) {
      fail("RotaryOptions::frequencies needs one for each of the {} pairs, but has {}", width / 2,
           options.frequencies.size());
    }
    if (!std::ranges::all_of(options.frequencies, [](double each) { return std::isfinite(each); })) {
      fail("RotaryOptions::frequencies must be finite");
    }
    return options.frequencies;
  }
  if (!(options.base > 0 && std::isfinite(options.base))) {
    fail("RotaryOptions::base must be positive and finite, not {}", options.base);
  }
  std::vector<double> frequencies;
  for (std::int64_t i = 0; i < width; i += 2) {
    frequencies.push_back(std::pow(options.base, -static_cast<double>(i) / static_cast<double>(width)));
  }
  return frequencies;
}

// The positions as float64, shaped to broadcast against `x`, with the steps along `axis`.
Output aligned_positions(const Input& positions, const Output& x, int axis) {
  const Output given = positions.output_in(x.graph(), positions.has_dtype() ? positions.dtype() : DType::float64);
  const int rank = given.shape().rank();
  if (!is_number_dtype(given.dtype()) || rank > (axis > 0 ? 2 : 1)) {
    fail("rotary_embedding: the positions for {} must be numbers, as a scalar, [steps] or [batch, steps], not {}",
         to_string(x), to_string(given));
  }
  std::vector<Input> extents(x.shape().rank(), 1);
  extents[axis] = dims_of(x)[axis];
  if (rank == 0) return reshape(cast<double>(given) + cast<double>(range(0, dim(x, axis))), extents);
  std::vector<Input> wanted = dims_of(given);
  wanted.back() = extents[axis];
  if (rank == 2) extents[0] = wanted[0];
  return reshape(cast<double>(with_checked_shape(given, wanted, "the steps and their positions")), extents);
}

Output rotated_pairs(const Output& x, const Output& angles, bool is_interleaved) {
  const Output cosines = cast(cos(angles), x.dtype());
  const Output sines = cast(sin(angles), x.dtype());
  const Outputs halves =
      is_interleaved ? Outputs{x[{ellipsis, Slice{.step = 2}}], x[{ellipsis, Slice{1, {}, 2}}]} : split(x, 2, -1);
  const Inputs rotated = {halves[0] * cosines - halves[1] * sines, halves[1] * cosines + halves[0] * sines};
  return is_interleaved ? with_axes_joined(stack(rotated, -1), x.shape().rank() - 1) : concat(rotated, -1);
}

}  // namespace

Output rotated_by_position(const Input& x, const Input& positions, const RotaryOptions& options) {
  set_current_location(x.location());
  const Output value = x.output();
  const int rank = value.shape().rank();
  if (!is_float(value.dtype()) || rank < 2 || value.shape()[-1] == any) {
    fail("rotary_embedding needs floats of rank 2 or more whose last extent is known, not {}", to_string(value));
  }
  const int axis = options.axis < 0 ? options.axis + rank : options.axis;
  if (axis < 0 || axis >= rank - 1) {
    fail("RotaryOptions::axis must be an axis of {} before the last, not {}", to_string(value), options.axis);
  }
  const std::int64_t whole = value.shape()[-1];
  const std::int64_t width = options.width.value_or(whole);
  if (width < 0 || width > whole || width % 2 != 0) {
    fail("rotary_embedding turns an even number of the {} elements of a row, not {}", whole, width);
  }
  const Output angles = aligned_positions(positions, value, axis) * frequencies_of(options, width);
  const Outputs parts = width == whole ? Outputs{value} : split_sizes(value, {width, whole - width}, -1);
  const Output rotated = cast(rotated_pairs(widened(parts[0]), angles, options.interleaved), value.dtype());
  const Output result = width == whole ? rotated : concat({rotated, parts[1]}, -1);
  return with_checked_shape(result, shape_of(value), "the examples and those of their positions");
}

}  // namespace symgrad::detail
