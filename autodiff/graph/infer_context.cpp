#include "infer_context.hpp"

#include <algorithm>
#include <utility>

#include "node_data.hpp"

namespace symgrad {
namespace {

// A list of extents, axes or sizes that is longer than this is a mistake, and would cost memory to find out.
constexpr std::int64_t most_ints = 1 << 20;

std::uint64_t bit_of(int input) { return input < 64 ? std::uint64_t{1} << input : 0; }

}  // namespace

std::string_view InferContext::input_name(int input) const {
  return node_data().op->signature.input_at(input, inputs()).name;
}

Extent InferContext::narrow(Extent value, DType dtype) {
  const bool overflows =
      value.is_known() && (dtype == DType::int32 ? !std::in_range<std::int32_t>(value.value())
                                                 : value == std::numeric_limits<std::int64_t>::max());
  return overflows ? Extent::opaque() : value;
}

Ints InferContext::ints(int input) {
  const Extent count = product(shape(input));
  if (!count.is_known()) fail("the length of {} must be known when the node is built", input_name(input));
  if (count.value() > most_ints) fail("{} has {} elements", input_name(input), count.value());
  const std::vector<Extent>& values = type(input).values;
  const bool is_settled = std::ssize(values) == count.value() && std::ranges::none_of(values, &Extent::is_opaque);
  const bool is_missing = !is_settled && inputs_[input].data == nullptr;
  dependence_.through_ints |= bit_of(input);
  dependence_.is_dynamic = dependence_.is_dynamic || is_missing;
  return {inputs_[input], static_cast<int>(count.value()), is_missing ? Extent::symbol() : Extent()};
}

Extent InferContext::scalar(int input) {
  require_rank(input, 0);
  return ints(input)[0];
}

detail::Dims InferContext::fixed_ints(int input) {
  const Ints values = ints(input);
  if (values.size() > detail::max_internal_rank) fail("{} has {} elements", input_name(input), values.size());
  detail::Dims result;
  for (int i = 0; i < values.size(); ++i) {
    if (!values[i].is_known()) fail("{} must be known when the node is built", input_name(input));
    result.push_back(values[i].value());
  }
  return result;
}

Extents InferContext::extents(int input) {
  require_rank(input, 1);
  const Ints values = ints(input);
  Extents result;
  for (int i = 0; i < values.size(); ++i) {
    if (known_less(values[i], 0)) fail("{} has the negative extent {}", input_name(input), values[i].value());
    result.push_back(values[i]);
  }
  return result;
}

const std::byte* InferContext::data(int input) {
  dependence_.through_data |= bit_of(input);
  dependence_.is_dynamic = dependence_.is_dynamic || inputs_[input].data == nullptr;
  return inputs_[input].data;
}

Extent InferContext::same(Extent a, Extent b, std::string_view what) const {
  if (a.is_known() && b.is_known() && !(a == b)) fail("{} differ ({} and {})", what, a.value(), b.value());
  return a.is_known() || (!b.is_known() && (b.may_be_one() || !a.may_be_one())) ? a : b;
}

Extents InferContext::same(const Extents& a, const Extents& b, std::string_view what) const {
  Extents result = a;
  bool agrees = a.size() == b.size();
  for (int axis = 0; agrees && axis < a.size(); ++axis) {
    agrees = !known_less(a[axis], b[axis]) && !known_less(b[axis], a[axis]);
    if (agrees) result[axis] = same(a[axis], b[axis], what);
  }
  if (!agrees) fail("{} differ ({} and {})", what, to_string(a), to_string(b));
  return result;
}

Extents InferContext::broadcast(const Extents& a, const Extents& b) const {
  const Extents& shorter = a.size() < b.size() ? a : b;
  Extents result = a.size() < b.size() ? b : a;
  for (int axis = 0; axis < shorter.size(); ++axis) {
    Extent& x = result[result.size() - shorter.size() + axis];
    const Extent y = shorter[axis];
    if (y == 1) continue;
    if (x == 1) {
      x = y;
    } else if (known_less(x, y) || known_less(y, x)) {
      fail("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    } else {
      x = x.may_be_one() && y.may_be_one() ? either(x, y) : same(x, y, "extents");
    }
  }
  return result;
}

void InferContext::require_broadcast(const Extents& from, const Extents& to) const {
  const auto fits = [](Extent a, Extent b) { return a == 1 || !(known_less(a, b) || known_less(b, a)); };
  if (from.size() <= to.size() && std::equal(from.begin(), from.end(), to.end() - from.size(), fits)) return;
  fail("the shape {} does not broadcast to {}", to_string(from), to_string(to));
}

void InferContext::require_rank(int input, int wanted) const {
  if (rank(input) != wanted) fail("{} must have rank {}, not {}", input_name(input), wanted, rank(input));
}

void InferContext::require_rank_at_least(int input, int wanted) const {
  if (rank(input) < wanted) fail("{} must have rank {} or more, not {}", input_name(input), wanted, rank(input));
}

int InferContext::axis(std::int64_t axis, int rank) const {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

void same_as_input(InferContext& c) {
  for (int output = 0; output < c.outputs(); ++output) c.set(output, c.shape(0));
}

void broadcast_inputs(InferContext& c) {
  c.dependence_.broadcasts = true;
  Extents shape;
  for (int input = 0; input < c.inputs(); ++input) shape = c.broadcast(shape, c.shape(input));
  for (int output = 0; output < c.outputs(); ++output) c.set(output, shape);
}

}  // namespace symgrad
