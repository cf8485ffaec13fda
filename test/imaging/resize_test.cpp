#include "support/evaluation.hpp"
#include "support/row_loop.hpp"
#include "support/sparse_comparison.hpp"

namespace symgrad::test {
namespace {

using enum ResizeMethod;
using enum ResizeCoordinates;

// The expected values are those of PyTorch 2.10's interpolate.
TEST_CASE_METHOD(Evaluation, "resize agrees with PyTorch in every mode") {
  const std::pair<ResizeOptions, Doubles> cases[] = {
      {{nearest, asymmetric}, {1, 2, -3}},
      {{nearest}, {4, 8, 5}},
      {{linear}, {3, 8, 5.66666667}},
      {{linear, align_corners}, {1, 8, 7}},
      {{cubic}, {3.27777778, 8, 6.51851852}},
      {{linear, half_pixel, true}, {2.5, 3.58823529, 4}},
      {{cubic, half_pixel, true}, {2.64516129, 3.23687424, 4.15725806}},
      {{nearest, asymmetric}, {1, 1, 4, 2, 8, 8, -3, 5, 7}},
      {{nearest}, {1, 4, 4, 2, 8, -3, 5, 5, 7}},
      {{linear}, {1, 3, 3.11111111, 3.33333333, 8, -0.555555556, 1.44444444, 5.66666667, 7}},
      {{linear, align_corners}, {1, 3.25, 3, 3.5, 8, -0.25, 1, 5.5, 7}},
      {{linear, align_corners}, {1}},
      {{cubic}, {0.802469136, 3.27777778, 2.93964335, 3.30452675, 8, -1.45336077, 0.388203018, 6.51851852, 7.13168724}},
      {{cubic, align_corners}, {1, 3.53125, 2.71875, 3.53515625, 8, -1.140625, -0.21875, 6.296875, 7}},
      {{cubic, half_pixel, true},
       {0.857988166, 3.17857143, 3.01508916, 3.12208505, 8, -1.50617284, 0.813443073, 6.21428571, 7.09467456}}};
  const Output x = value({1, 4, 2, 8, -3, 5, 7}, {1, 7, 1});
  for (const auto& [options, expected] : cases) {
    CAPTURE(expected);
    check(resize(x, {expected.size()}, options), expected);
  }
  check(resize_by(x, {0.6}), {2, 2, 0.666666667, 5.66666667});
  check(resize_by(x, {0.6}, {.antialias = true}), {2.28571429, 3.77777778, 2.125, 4.75});
}

// Calls `visit(result, source, weight)` for each term of a bilinear resize of [2, 3, 5, channels] to [7, 4].
template <class Visit>
void for_bilinear_terms(std::int64_t channels, const Visit& visit) {
  const auto weight = [](std::int64_t to, std::int64_t from, double size, double length) {
    const double position = std::clamp((static_cast<double>(to) + 0.5) * length / size - 0.5, 0.0, length - 1);
    return std::max(0.0, 1 - std::abs(position - static_cast<double>(from)));
  };
  for (std::int64_t to = 0; to < 56; ++to) {
    for (std::int64_t from = 0; from < 15; ++from) {
      const double share = weight(to / 4 % 7, from / 5, 7, 3) * weight(to % 4, from % 5, 4, 5);
      for (std::int64_t c = 0; c < channels; ++c) visit(to * channels + c, (to / 28 * 15 + from) * channels + c, share);
    }
  }
}

TEST_CASE("bilinear resizing and its gradient agree with loops, on free extents and for any number of channels") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  Graph graph;
  const Output x = graph.placeholder("x", dtype, {any, any, any, any});
  const Output size = graph.placeholder<int>("size", {2});
  const Output seed = graph.placeholder("seed", dtype, {any, any, any, any});
  const Output y = resize(x, size);
  const Output dx = gradients(y, {x}, {.seed = seed})[0];
  Session session(graph);
  std::mt19937 random(1);
  for (const std::int64_t channels : {1, 3, 16, 83, 4000}) {
    const Tensor images = random_tensor(random, dtype, {2, 3, 5, channels});
    const Tensor dy = random_tensor(random, dtype, {2, 7, 4, channels});
    Doubles forward(dy.size());
    Doubles backward(images.size());
    for_bilinear_terms(channels, [&, in = doubles(images), out = doubles(dy)](auto to, auto from, double weight) {
      forward[to] += weight * in[from];
      backward[from] += weight * out[to];
    });
    const std::vector<Tensor> results = session.run({{x, images}, {size, {7, 4}}, {seed, dy}}, {y, dx});
    check_close(results[0], forward, 0, dtype == DType::float32 ? 2e-6 : 1e-13);
    check_close(results[1], backward, 0, dtype == DType::float32 ? 2e-6 : 1e-13);
  }
}

TEST_CASE_METHOD(Evaluation, "a scale gives the extents that its decimal digits promise") {
  const Output x = value(Doubles(30), {1, 10, 3, 1});
  CHECK(resize_by(x, {0.7, 1.0 / 3}).shape() == Shape{1, 7, 1, 1});
  CHECK(resize_by(x, {std::sqrt(2)}).shape() == Shape{1, 14, 4, 1});
  CHECK(run(resize(x, {0, 2})).empty());
  CHECK(resize_by(graph.placeholder<float>("free", {any, any, 3, 8}), {2}).shape() == Shape{any, any, 6, 8});
}

TEST_CASE_METHOD(Evaluation, "an element without weight does not spoil a resize, and nearest takes integers") {
  check_unexported(resize(value({1, inf, 3}, {1, 3, 1}), {5}, {linear, align_corners}), {1, inf, inf, inf, 3});
  dtype = DType::uint8;
  check(resize_by(value({1, 200}, {1, 2, 1}), {2}, {nearest}), {1, 1, 200, 200});
}

TEST_CASE_METHOD(Evaluation, "resizing works behind a transpose, under vmap and in a sparse Jacobian") {
  dtype = DType::float64;
  std::mt19937 random(2);
  const Output x = graph.variable("x", random_tensor(random, dtype, {3, 2, 4, 5}));
  const Output moved = resize(transpose(x, {0, 2, 3, 1}), {6, 3}, {cubic});
  check(moved, run(moved, false), 1e-14);
  const auto of_row = [](const Outputs& row) { return Outputs{resize_by(row[0], {1.5})}; };
  check(by_vmap(of_row, {x})[0], run(by_loop(of_row, {x})[0]), 1e-14);

  const Output line = graph.placeholder<double>("line", {6});
  const Output doubled = reshape(resize_by(reshape(line, {1, 6, 1}), {2}), {12});
  const SparseMatrix matrix = sparse_jacobian(doubled, line);
  CHECK(check_against(matrix, jacobian(doubled, line), line).size() == 22);
  CHECK(matrix.rows.size() <= 24);
}

TEST_CASE_METHOD(Evaluation, "taps past the ends of an axis read its ends, and give them their gradients") {
  const Output x = value({1, 5}, {1, 2, 1});
  const Output y = resize(x, {8});
  check(y, {1, 1, 1.5, 2.5, 3.5, 4.5, 5, 5});
  check(slope(y * value({1, 2, 0, 0, 0, 0, 4, 8}, {1, 8, 1}), x), {3, 12});
  check(slope(pad_with(x, {{0, 0}, {2, 3}, {0, 0}}, PadMode::edge), x), {3, 4});
}

TEST_CASE_METHOD(Evaluation, "resize refuses what it cannot mean") {
  const Output x = value({1, 2}, {1, 2, 1});
  CHECK_ERROR(resize(value({1, 2}), {3}), InvalidArgument, "[batch, spatial axes..., channels]", this_line());
  CHECK_ERROR(resize(x, {3, 3}), InvalidArgument, "needs 1 extents");
  CHECK_ERROR(resize(x, {-3}), InvalidArgument, "must not be negative");
  CHECK_ERROR(resize(cast<int>(x), {3}), InvalidArgument, "needs floats");
  CHECK_ERROR(resize(value({}, {1, 0, 1}), {3}), InvalidArgument, "axis 1 is empty");
  CHECK_ERROR(resize_by(x, {2, 2}), InvalidArgument, "one scale or 1");
  for (const double scale : {0.0, -1.0, inf, not_a_number})
    CHECK_ERROR(resize_by(x, {scale}), InvalidArgument, "scale");
}

}  // namespace
}  // namespace symgrad::test
