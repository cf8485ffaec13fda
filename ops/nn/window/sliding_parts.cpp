#include "sliding_parts.hpp"

#include <algorithm>

#include "../../array/dims.hpp"
#include "../../array/pad.hpp"
#include "../../elementwise/elementwise.hpp"
#include "window_ops.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;
using Numbers = std::vector<int64_t>;

}  // namespace

void check_sliding(const Output& x, const Sliding& s) {
  const int rank = static_cast<int>(s.axes.size()) + 2;
  if (s.axes.empty()) fail("a window needs an axis between the batch and the channels");
  if (x.shape().rank() != rank) fail("the input of this window must have {} axes, but is {}", rank, to_string(x));
  const auto check = [](const char* name, int64_t number, int least) {
    if (number < least || number > INT32_MAX) fail("{} must be from {} to 2^31 - 1, not {}", name, least, number);
  };
  for (const SlidingAxis& axis : s.axes) {
    check("the window's size", axis.size, 1);
    check("strides", axis.stride, 1);
    check("dilations", axis.dilation, 1);
    for (const int64_t padding : {axis.before, axis.after, axis.output_padding}) check("padding", padding, 0);
    if (s.same != SamePadding::none && axis.before + axis.after > 0) fail("\"same\" padding takes no explicit padding");
  }
}

int64_t known_extent(const Output& x, int axis) {
  const Input extent = dims_of(x, axis, axis + 1)[0];
  return extent.value() != nullptr ? any : extent.constant(DType::int64).item<int64_t>();
}

void check_few_taps(const SlidingAxis& axis) {
  constexpr int most_taps = 1024;
  if (axis.size > most_taps) fail("this window may have {} taps along an axis, not {}", most_taps, axis.size);
}

Output sliced_along(const Output& x, int axis, const Slice& range) {
  std::vector<Subscript> subscripts(axis, Slice{});
  subscripts.emplace_back(range);
  return slice(x, subscripts);
}

Output under_tap(const Output& x, int axis, const SlidingAxis& along, int64_t tap) {
  if (along.size == 1 && along.stride == 1) return x;
  const int64_t rest = (along.size - 1 - tap) * along.dilation;
  return sliced_along(x, axis,
                      {tap * along.dilation, rest > 0 ? std::optional<Input>(-rest) : std::nullopt, along.stride});
}

Output padded_along(const Output& x, int axis, int64_t before, int64_t after, const Input& filler) {
  std::vector<std::array<int64_t, 2>> paddings(x.shape().rank());
  paddings[axis] = {before, after};
  return before + after == 0 ? x : pad(x, paddings, filler);
}

Output resolve_same_padding(const Output& x, int axis, SlidingAxis& along, SamePadding same, const Input& filler) {
  if (same == SamePadding::none) return x;
  const int odd_before = same == SamePadding::odd_before ? 1 : 0;
  const int64_t extent = along.stride == 1 ? 1 : known_extent(x, axis);
  if (extent != any) {
    const int64_t total = std::max<int64_t>(along.span() - 1 - (extent + along.stride - 1) % along.stride, 0);
    along.before = (total + odd_before) / 2;
    along.after = total - along.before;
    return x;
  }
  const Output total = maximum(along.span() - 1 - floor_mod(dim(x, axis) - 1, along.stride), 0);
  std::vector<Input> paddings(2 * static_cast<std::size_t>(x.shape().rank()), int64_t{0});
  paddings[2 * axis] = floor_div(total + odd_before, 2);
  paddings[2 * axis + 1] = floor_div(total + (1 - odd_before), 2);
  return pad(x, reshape(ShapeInput(paddings).output_in(x.graph()), {x.shape().rank(), 2}), filler);
}

Output resolve_same_padding(Output x, Sliding& s, const Input& filler) {
  for (int i = 0; i < std::ssize(s.axes); ++i) x = resolve_same_padding(x, i + 1, s.axes[i], s.same, filler);
  s.same = SamePadding::none;
  return x;
}

bool has_explicit_padding(const Sliding& s) {
  return std::ranges::any_of(s.axes, [](const SlidingAxis& axis) { return axis.before + axis.after > 0; });
}

Output apply_on_images(std::string_view op, const Inputs& inputs, const Sliding& s) {
  const SlidingAxis& y = s.axes[0];
  const SlidingAxis& x = s.axes[1];
  const char* padding = has_explicit_padding(s) ? "EXPLICIT" : s.same == SamePadding::none ? "VALID" : "SAME";
  Attrs attrs = {{"strides", Numbers{1, y.stride, x.stride, 1}},
                 {"padding", std::string(padding)},
                 inputs.size() == 1 ? Attr{"ksize", Numbers{1, y.size, x.size, 1}}
                                    : Attr{"dilations", Numbers{1, y.dilation, x.dilation, 1}}};
  if (has_explicit_padding(s)) {
    attrs.push_back({"explicit_paddings", Numbers{0, 0, y.before, y.after, x.before, x.after, 0, 0}});
  }
  return apply_op(window_op(op), inputs, attrs)[0];
}

Sliding with_axis_in_front(Sliding s) {
  s.axes.insert(s.axes.begin(), SlidingAxis());
  return s;
}

Sliding without_first_axis(Sliding s) {
  s.axes.erase(s.axes.begin());
  return s;
}

Output with_first_axes_of(const Output& like, const Output& joined) {
  std::vector<Input> extents = dims_of(like, 0, 2);
  for (const Input& extent : dims_of(joined, 1)) extents.push_back(extent);
  return reshape(joined, extents);
}

}  // namespace symgrad::detail
