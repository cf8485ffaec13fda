#include "reference.hpp"

namespace symgrad::test {
namespace {

using detail::SamePadding;

struct Convolution {
  Shape x;
  int64_t groups, outputs;
  Sliding sliding;  // Each axis is {size, stride, dilation, before, after, output padding}.
};

// The operands of the form Σ y conv(x, w), which is linear in each, and its gradient for each.
struct Form {
  Form(const Convolution& c, const std::vector<SlidingAxis>& axes, const Shape& results) {
    const int64_t inputs = c.x[-1] / c.groups;
    std::vector<int64_t> extents;
    for (const SlidingAxis& axis : axes) extents.push_back(axis.size);
    const int64_t taps = Shape(extents).elements();
    const bool is_last = c.sliding.has_taps_last;
    extents.insert(is_last ? extents.begin() : extents.end(),
                   {is_last ? c.outputs : inputs, is_last ? inputs : c.outputs});
    x = {c.x, small_numbers(c.x, 1)};
    w = {extents, small_numbers(extents, 2)};
    y = {results, small_numbers(results, 3)};
    dx.resize(x.numbers.size());
    dw.resize(w.numbers.size());
    dy.resize(y.numbers.size());
    const int64_t group_outputs = c.outputs / c.groups;
    for_each_tap(c.x, results, axes, [&](int64_t result, int64_t tap, int64_t source, bool) {
      for (int64_t o = 0; source >= 0 && o < c.outputs; ++o) {
        const int64_t first = (source * c.groups + o / group_outputs) * inputs;
        const int64_t in_y = result * c.outputs + o;
        for (int64_t i = 0; i < inputs; ++i) {
          const int64_t in_w = is_last ? (o * inputs + i) * taps + tap : (tap * inputs + i) * c.outputs + o;
          dy[in_y] += x.numbers[first + i] * w.numbers[in_w];
          dx[first + i] += y.numbers[in_y] * w.numbers[in_w];
          dw[in_w] += y.numbers[in_y] * x.numbers[first + i];
        }
      }
    });
  }

  Operand x, w, y;
  Doubles dx, dw, dy;
};

void check_convolutions(const std::vector<Convolution>& cases, double tolerance = 0) {
  for (Convolution c : cases) {
    for (const bool has_taps_last : {false, true}) {
      INFO(to_string(c.x) << " to " << c.outputs << (has_taps_last ? ", taps last" : ""));
      c.sliding.has_taps_last = has_taps_last;
      const Form f(c, explicit_axes(c.x, c.sliding), results_of(c.x, c.sliding, c.outputs));
      check_window([&](const Outputs& in) { return detail::convolve(in[0], in[1], c.sliding); }, {f.x, f.w}, f.y,
                   {f.dy, f.dx, f.dw}, tolerance);
    }
  }
}

constexpr SlidingAxis padded_three = {3, 1, 1, 1, 1};
constexpr SlidingAxis halving_three = {3, 2, 1, 1, 1};

TEST_CASE("convolutions along one to four axes agree with the definition") {
  check_convolutions({{{2, 11, 3}, 1, 4, {{{3, 2, 2, 3, 1}}}},
                      {{2, 11, 4}, 2, 6, {{{4, 3}}, SamePadding::odd_before}},
                      {{2, 7, 8, 2}, 1, 3, {{{2, 2}, {3, 2}}, SamePadding::odd_before}},
                      {{1, 5, 9, 2}, 1, 3, {{{1, 3}, {2, 1, 3}}, SamePadding::odd_before}},
                      {{2, 5, 4, 6, 3}, 1, 2, {{{3, 2, 1, 1, 2}, {2}, {3, 1, 2, 0, 1}}}},
                      {{2, 6, 4, 5, 4}, 2, 2, {{{3, 2}, {2, 2}, {2}}, SamePadding::odd_after}},
                      {{1, 5, 3, 3, 2}, 2, 2, {{{2, 1, 3}, {1}, {2}}, SamePadding::odd_before}},
                      {{1, 3, 4, 3, 3, 2}, 1, 2, {{{2}, {2, 2}, padded_three, {1}}}}});
}

TEST_CASE("convolutions agree with the definition at sizes that reach the kernels' blocks") {
  check_convolutions({{{7, 2, 2, 150}, 1, 130, {{padded_three, padded_three}}},
                      {{5, 4, 3, 70}, 1, 67, {{halving_three, halving_three}}},
                      {{3, 13, 12, 19}, 1, 35, {{padded_three, padded_three}}},
                      {{2, 37, 21, 9}, 1, 17, {{{5, 2, 1, 2, 1}, {3, 3, 2, 4, 0}}}},
                      {{1, 700, 12}, 1, 20, {{{5, 1, 3, 6, 6}}}},
                      {{2, 1201, 8}, 1, 9, {{{4, 2, 1, 1, 1}}}},
                      {{9, 6, 6, 40}, 1, 48, {{{1}, {1}}}},
                      {{3, 5, 5, 1100}, 1, 24, {{{1, 2}, {1, 2}}}},
                      {{2, 3, 3, 10}, 1, 3, {{{2, 1, 1, 3, 3}, {1, 1, 1, 2, 0}}}},
                      {{2, 20, 20, 3}, 1, 20, {{{7, 2, 1, 3, 3}, {7, 2, 1, 3, 3}}}},
                      {{2, 16, 16, 3}, 1, 70, {{{8, 8}, {8, 8}}}},
                      {{2, 9, 8, 20}, 1, 3, {{padded_three, {2, 1, 3, 0, 2}}}},
                      {{2, 9, 8, 16}, 1, 1, {{{4}, {3}}, SamePadding::odd_after}},
                      {{1, 9, 40, 9}, 1, 8, {{{9, 9}, {13, 13}}}},
                      {{2, 2, 3, 9}, 1, 8, {{{3, 1, 4, 9, 9}, {2, 4, 6, 7, 9}}}},
                      {{0, 4, 4, 12}, 1, 12, {{halving_three, halving_three}}}});
}

TEST_CASE("convolutions of a few channels agree with the definition where most windows cross a border") {
  check_convolutions({{{3, 7, 6, 1}, 1, 6, {{{5, 1, 1, 2, 2}, {5, 1, 1, 2, 2}}}},
                      {{2, 6, 7, 6}, 1, 5, {{{5, 1, 1, 2, 2}, {5, 1, 1, 2, 2}}}},
                      {{2, 3, 2, 3}, 1, 4, {{{2, 1, 1, 4, 3}, {3, 1, 1, 5, 6}}}},
                      {{2, 2, 3, 7}, 1, 2, {{{7, 1, 1, 3, 3}, {7, 2, 1, 3, 4}}}},
                      {{2, 5, 4, 2}, 1, 3, {{{3, 1, 2, 3, 3}, {3, 1, 3, 4, 5}}}}});
}

// The Winograd transforms contain √2, so sums of small integers, which reach some hundreds, are not exact.
TEST_CASE("filter gradients in large tiles agree with the definition") {
  check_convolutions({{{4, 16, 16, 16}, 1, 24, {{padded_three, padded_three}}},
                      {{9, 14, 15, 19}, 1, 17, {{padded_three, padded_three}}},
                      {{2, 37, 26, 16}, 1, 16, {{{3}, {3, 1, 1, 2, 0}}}}},
                     2e-3);
}

TEST_CASE("convolutions with one tap agree with the definition") {
  check_convolutions({{{2, 7, 9, 3}, 1, 5, {{{1}, {1}}}},
                      {{2, 7, 9, 100}, 1, 130, {{{1}, {1}}, SamePadding::odd_after}},
                      {{3, 1, 1, 100}, 1, 130, {{{1}, {1}}}},
                      {{2, 8, 9, 20}, 1, 9, {{{1, 3}, {1, 2}}, SamePadding::odd_after}},
                      {{2, 4, 5, 20}, 1, 9, {{{1, 1, 1, 1, 0}, {1}}}},
                      {{2, 30, 20}, 1, 9, {{{1, 1, 4}}}},
                      {{0, 7, 9, 12}, 1, 5, {{{1}, {1}}}}});
}

TEST_CASE("the update of a filter with one tap absorbs its gradient's product") {
  const bool has_taps_last = GENERATE(false, true);
  Graph graph;
  const Output x = graph.constant(Tensor::from(std::vector<float>(7200, 1), {2, 6, 6, 100}));
  const Shape shape = has_taps_last ? Shape{130, 100, 1, 1} : Shape{1, 1, 100, 130};
  const Variable w = graph.variable("w", DType::float32, shape, init::constant(1));
  const Output y = detail::convolve(x, w, {.axes = {{1}, {1}}, .has_taps_last = has_taps_last});
  const Operation train = GradientDescent({.learning_rate = 0.5}).minimize(reduce_sum(square(y)));
  Session session(graph);
  session.initialize_variables();
  const Profiler profiler;
  session.run({}, {}, {train});
  check_close(session.read(w), Doubles(13'000, 1 - 0.5 * 72 * 200));
  const auto is_product = [](const Profile::Op& op) { return op.type == "ApplyUpdate" && op.flops > 0; };
  CHECK(std::ranges::any_of(profiler.profile().ops, is_product));
}

TEST_CASE("grouped and depthwise convolutions agree with the definition") {
  check_convolutions({{{3, 19, 18, 32}, 8, 32, {{padded_three, padded_three}}},
                      {{2, 7, 7, 72}, 3, 210, {{halving_three, padded_three}}},
                      {{2, 6, 5, 6}, 6, 18, {{padded_three, {2}}}},
                      {{4, 5, 5, 24}, 2, 10, {{{1}, {1}}}},
                      {{3, 25, 24, 5}, 5, 5, {{padded_three, padded_three}}},
                      {{5, 6, 6, 88}, 88, 88, {{{5, 2, 1, 2, 2}, {5, 2, 1, 2, 2}}}},
                      {{9, 3, 3, 35}, 35, 35, {{{7, 1, 1, 3, 3}, {7, 1, 1, 3, 3}}}},
                      {{2, 900, 16}, 16, 16, {{{9, 3, 2, 8, 20}}}}});
}

TEST_CASE("convolutions of random geometry agree with the definition") {
  std::mt19937 random(7);
  const auto between = [&](int low, int high) { return low + static_cast<int64_t>(random() % (high - low + 1)); };
  for (int i = 0; i < 40; ++i) {
    const int64_t groups = between(1, 3);
    const bool is_depthwise = i % 3 == 0;
    Convolution c = {{}, groups, groups * (is_depthwise ? 1 : between(1, 20))};
    std::vector<int64_t> extents = {between(1, 3)};
    for (int axis = 0; axis < 2; ++axis) {
      const SlidingAxis along = {between(1, 4), between(1, 4), between(1, 4), between(0, 5), between(0, 5)};
      extents.push_back(std::max<int64_t>(along.span() - along.before - along.after, 1) + between(0, 7));
      c.sliding.axes.push_back(along);
    }
    extents.push_back(groups * (is_depthwise ? 1 : between(2, 18)));
    c.x = extents;
    check_convolutions({c});
  }
}

TEST_CASE("a filter with its taps last is not transposed, and nor is its gradient") {
  Graph graph;
  const Output x = graph.variable("x", DType::float32, {2, 4, 4, 24}, init::constant(1));
  const Output w = graph.variable("w", DType::float32, {32, 24, 3, 3}, init::constant(1));
  const Output y = detail::convolve(x, w, {.axes = {halving_three, halving_three}, .has_taps_last = true});
  const std::vector<Gradient> slopes = gradients(square(y), {x, w});
  Session session(graph);
  session.initialize_variables();
  const Profiler profiler;
  session.run({}, {slopes[0], slopes[1]});
  for (const Profile::Op& op : profiler.profile().ops) CHECK((op.type != "Transpose" && op.type != "Copy"));
  CHECK_THAT(profiler.plan(), ContainsSubstring("Conv2DBackpropFilterKernel"));
}

TEST_CASE("transposed convolutions agree with the definition") {
  // `x` is the shape of the result here.
  const std::vector<std::pair<Convolution, Shape>> cases = {
      {{{2, 10, 4}, 2, 6, {{{3, 2, 1, 1, 1, 1}}}}, {2, 5, 6}},
      {{{2, 8, 12, 9}, 1, 20, {{{2, 2}, {2, 3, 1, 0, 0, 1}}}}, {2, 4, 4, 20}},
      {{{1, 9, 6, 2}, 1, 3, {{{3, 1, 3, 1, 0, 2}, {4, 2, 1, 1, 1}}}}, {1, 2, 3, 3}},
      {{{1, 6, 9, 2}, 1, 3, {{{3, 2}, {2, 3}}, SamePadding::odd_after}}, {1, 3, 3, 3}},
      {{{1, 6, 9, 2}, 1, 3, {{{3, 2}, {2, 3}}, SamePadding::odd_before}}, {1, 3, 3, 3}},
      {{{2, 7, 4, 3, 4}, 2, 2, {{{3, 2, 2, 1, 2, 1}, {2, 2}, {2}}}}, {2, 3, 2, 2, 2}},
      {{{1, 5, 2, 2, 1}, 1, 2, {{{2, 2, 1, 0, 0, 1}, {1}, {1}}}}, {1, 2, 2, 2, 2}}};
  for (auto [convolution, given] : cases) {
    Convolution& c = convolution;
    for (const bool has_taps_last : {false, true}) {
      INFO(to_string(c.x));
      c.sliding.has_taps_last = has_taps_last;
      const Form f(c, explicit_axes(c.x, c.sliding), given);
      check_window([&](const Outputs& in) { return detail::convolve_transposed(in[0], in[1], c.sliding, c.groups); },
                   {f.y, f.w}, f.x, {f.dx, f.dy, f.dw});
    }
  }
}

}  // namespace
}  // namespace symgrad::test
