// Windows along any number of axes, from their definition, and a way to compare the library's with them.
#pragma once

#include <symgrad/ops/nn/window/sliding.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {

using detail::Sliding;
using detail::SlidingAxis;
using std::int64_t;

inline int64_t pixels_of(const Shape& shape) {
  int64_t count = 1;
  for (int axis = 0; axis < shape.rank() - 1; ++axis) count *= shape[axis];
  return count;
}

/// Calls `visit(result, tap, source, is_within_padding)` with the numbers of pixels, in row-major order. The source is
/// -1 outside `x`.
template <class Visit>
void for_each_tap(const Shape& x, const Shape& y, const std::vector<SlidingAxis>& axes, const Visit& visit) {
  int64_t taps = 1;
  for (const SlidingAxis& axis : axes) taps *= axis.size;
  for (int64_t result = 0, results = pixels_of(y); result < results; ++result) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t other_results = result;
      int64_t other_taps = tap;
      int64_t source = 0;
      int64_t step = 1;
      bool is_inside = true;
      bool is_within_padding = true;
      for (int i = static_cast<int>(axes.size()); i > 0; --i) {
        const SlidingAxis& a = axes[i - 1];
        const int64_t place = other_results % y[i] * a.stride + other_taps % a.size * a.dilation - a.before;
        is_inside = is_inside && place >= 0 && place < x[i];
        is_within_padding = is_within_padding && place < x[i] + a.after;
        source += place * step;
        step *= x[i];
        other_results /= y[i];
        other_taps /= a.size;
      }
      visit(result, tap, is_inside ? source + other_results * step : -1, is_within_padding);
    }
  }
}

/// The axes with "same" padding spelled out, for `x`.
inline std::vector<SlidingAxis> explicit_axes(const Shape& x, const Sliding& sliding) {
  std::vector<SlidingAxis> axes = sliding.axes;
  for (int i = 0; sliding.same != detail::SamePadding::none && i < std::ssize(axes); ++i) {
    const int64_t results = (x[i + 1] + axes[i].stride - 1) / axes[i].stride;
    const int64_t total = std::max<int64_t>((results - 1) * axes[i].stride + axes[i].span() - x[i + 1], 0);
    axes[i].before = sliding.same == detail::SamePadding::odd_after ? total / 2 : total - total / 2;
    axes[i].after = total - axes[i].before;
  }
  return axes;
}

inline Shape results_of(const Shape& x, const Sliding& sliding, int64_t channels) {
  std::vector<int64_t> extents = {x[0]};
  for (const SlidingAxis& a : explicit_axes(x, sliding)) {
    const int64_t extent = x[static_cast<int>(extents.size())];
    const int64_t room = extent + a.before + a.after - a.span();
    const bool has_rest = sliding.ceil_mode && room % a.stride != 0;
    extents.push_back(room / a.stride + (has_rest && (room / a.stride + 1) * a.stride < extent + a.before ? 2 : 1));
  }
  extents.push_back(channels);
  return extents;
}

/// Small whole numbers, so that sums are exact in any order, and maxima tie.
inline Doubles small_numbers(const Shape& shape, unsigned seed) {
  std::mt19937 random(seed);
  Doubles values(shape.elements());
  for (double& value : values) value = static_cast<double>(random() % 9) - 4;
  return values;
}

struct Operand {
  Shape shape;
  Doubles numbers;
};

/// Checks `build(operands)` and its gradients for `seed`, in that order in `expected`: in both floats, with and without
/// the passes, and with the first operand's extents known, or free but for its channels.
inline void check_window(const std::function<Output(const Outputs&)>& build, const std::vector<Operand>& operands,
                         const Operand& seed, const std::vector<Doubles>& expected, double tolerance = 0) {
  for (const int way : {0, 1, 2, 3}) {
    INFO("way " << way);
    const DType dtype = way == 1 ? DType::float64 : DType::float32;
    Graph graph;
    Outputs inputs;
    std::vector<Argument> arguments;
    for (const Operand& operand : operands) {
      std::vector<int64_t> extents(operand.shape.begin(), operand.shape.end());
      if (way == 2 && inputs.empty()) std::fill(extents.begin(), extents.end() - 1, any);
      inputs.push_back(graph.placeholder(fmt::format("x{}", inputs.size()), dtype, extents));
      arguments.emplace_back(tensor_of(dtype, operand.numbers, operand.shape));
    }
    Outputs fetches = {build(inputs)};
    if (way != 2) REQUIRE(fetches[0].shape() == seed.shape);
    const Output flowing = graph.constant(tensor_of(dtype, seed.numbers, seed.shape));
    for (const Gradient& gradient : gradients(fetches[0], inputs, {.seed = flowing})) fetches.push_back(gradient);
    Callable callable = Session(graph, {.threads = 2, .optimize = way != 3}).prepare(inputs, fetches);
    const auto& results = callable.call(arguments);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      INFO("result " << i);
      check_close(results[i], expected[i], 0, tolerance);
    }
  }
}

}  // namespace symgrad::test
