// The kernels against plain loops, on sizes that leave tails at every level of blocking.
#include <cfenv>
#include <limits>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

using std::int64_t;

// Runs `build` on fed values, so that nothing is folded.
Tensor evaluate(const std::vector<Tensor>& inputs, const std::function<Output(const Outputs&)>& build) {
  Graph graph;
  Outputs placeholders;
  std::vector<Feed> feeds;
  for (const Tensor& input : inputs) {
    placeholders.push_back(graph.placeholder(fmt::format("x{}", feeds.size()), input.dtype(), input.shape()));
    feeds.push_back({placeholders.back(), input});
  }
  return Session(graph, {.threads = 2}).run(feeds, {build(placeholders)})[0];
}

// Small whole numbers, whose sums and products are exact in any order.
Tensor whole_numbers(DType dtype, const Shape& shape) {
  static std::mt19937 random(1);
  return tensor_of(dtype, doubles(random_tensor(random, DType::int32, shape, -5, 5)), shape);
}

// The index in a value of `shape` that is broadcast to element `index` of `full`.
int64_t broadcast_source(int64_t index, const Shape& full, const Shape& shape) {
  int64_t place = 0;
  int64_t stride = 1;
  for (int axis = 1; axis <= shape.rank(); ++axis) {
    const int64_t extent = shape.end()[-axis];
    place += index % full.end()[-axis] % extent * stride;
    index /= full.end()[-axis];
    stride *= extent;
  }
  return place;
}

void check_product(DType dtype, const Shape& batch_a, const Shape& batch_b, std::array<int64_t, 3> sizes,
                   MatMulOptions options) {
  const auto [m, k, n] = sizes;
  const auto matrices = [&](const Shape& batch, int64_t rows, int64_t columns, bool is_transposed) {
    std::vector<int64_t> extents(batch.begin(), batch.end());
    extents.insert(extents.end(), {is_transposed ? columns : rows, is_transposed ? rows : columns});
    return whole_numbers(dtype, extents);
  };
  const Tensor a = matrices(batch_a, m, k, options.transpose_a);
  const Tensor b = matrices(batch_b, k, n, options.transpose_b);
  INFO(fmt::format("{} {} by {}, transposed {} {}", dtype, a.shape(), b.shape(), options.transpose_a,
                   options.transpose_b));
  const Tensor product = evaluate({a, b}, [&](const Outputs& x) { return matmul(x[0], x[1], options); });
  const Shape shape = product.shape();
  const Shape batch(std::vector(shape.begin(), shape.end() - 2));
  const Doubles left = doubles(a);
  const Doubles right = doubles(b);
  const int64_t a_step = options.transpose_a ? m : 1;
  const int64_t b_step = options.transpose_b ? 1 : n;
  Doubles expected;
  for (int64_t matrix = 0; matrix < batch.elements(); ++matrix) {
    const double* x = left.data() + broadcast_source(matrix, batch, batch_a) * m * k;
    const double* y = right.data() + broadcast_source(matrix, batch, batch_b) * k * n;
    for (int64_t entry = 0; entry < m * n; ++entry) {
      const int64_t row = entry / n * (options.transpose_a ? 1 : k);
      const int64_t column = entry % n * (options.transpose_b ? k : 1);
      double sum = 0;
      for (int64_t i = 0; i < k; ++i) sum += x[row + i * a_step] * y[column + i * b_step];
      expected.push_back(sum);
    }
  }
  check_close(product, expected, 0);
}

TEST_CASE("matrix products") {
  std::vector<std::array<int64_t, 3>> sizes = {
      {0, 3, 4},    {3, 0, 4},    {3, 4, 0},      {1, 1, 1},     {1, 4099, 1}, {1, 530, 70},   {301, 77, 1},
      {130, 1, 67}, {2, 9001, 3}, {49, 513, 131}, {5, 300, 531}, {1031, 9, 2}, {1031, 33, 17}, {97, 1030, 19}};
  for (int64_t m = 1; m <= 13; ++m) sizes.push_back({m, m + 2, 5 * m - 3});
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const MatMulOptions options : {MatMulOptions{}, {true, false}, {false, true}, {true, true}}) {
      for (const auto& size : sizes) check_product(dtype, {}, {}, size, options);
      check_product(dtype, {3, 1}, {5}, {7, 9, 19}, options);
      check_product(dtype, {70}, {}, {5, 33, 17}, options);
      check_product(dtype, {}, {2, 3}, {17, 3, 1}, options);
      check_product(dtype, {301}, {301}, {2, 5, 3}, options);
    }
  }
}

TEST_CASE("sums and means over every set of axes") {
  const DType dtype = GENERATE(DType::float32, DType::float64, DType::int32);
  const Shape shape = GENERATE(Shape{1}, Shape{70'001}, Shape{0, 3}, Shape{3, 259}, Shape{9001, 3}, Shape{131, 517},
                               Shape{2, 33'003}, Shape{5, 1, 67}, Shape{33, 17, 9}, Shape{3, 7, 2, 19});
  const Tensor x = whole_numbers(dtype, shape);
  const Doubles terms = doubles(x);
  for (int mask = 0; mask < 1 << shape.rank(); ++mask) {
    std::vector<int> axes;
    std::vector<int64_t> extents(shape.begin(), shape.end());
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if ((mask >> axis & 1) == 0) continue;
      axes.push_back(axis);
      extents[axis] = 1;
    }
    INFO(fmt::format("{}{}, axes {:b}", dtype, shape, mask));
    const Shape kept(extents);
    Doubles sums(kept.elements());
    for (int64_t i = 0; i < x.size(); ++i) sums[broadcast_source(i, shape, kept)] += terms[i];
    check_close(evaluate({x}, [&](const Outputs& v) { return reduce_sum(v[0], {axes}); }), sums, 0);
    if (!is_float(dtype) || x.size() == 0) continue;
    for (double& sum : sums) sum *= static_cast<double>(kept.elements()) / static_cast<double>(x.size());
    check_close(evaluate({x}, [&](const Outputs& v) { return reduce_mean(v[0], {axes}); }), sums, 1e-6, 1e-7);
  }
}

TEST_CASE("a long row times a matrix of any width") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  for (const auto& [depth, width] : {std::pair(32, 2), {35, 10}, {701, 16}, {1030, 23}, {66, 150}}) {
    Doubles row(depth);
    Doubles matrix(static_cast<std::size_t>(depth) * width);
    Doubles expected(width);
    for (int k = 0; k < depth; ++k) {
      row[k] = k % 7 - 3;
      for (int j = 0; j < width; ++j) expected[j] += row[k] * (matrix[k * width + j] = (k + 2 * j) % 11 - 4);
    }
    Graph graph;
    const Output a = graph.placeholder("a", dtype, {1, depth});
    const Output b = graph.placeholder("b", dtype, {depth, width});
    const std::vector<Feed> feeds = {{a, tensor_of(dtype, row, a.shape())}, {b, tensor_of(dtype, matrix, b.shape())}};
    check_close(Session(graph).run(feeds, {matmul(a, b)})[0], expected, 0);
  }
}

TEST_CASE("a softmax of short rows") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  std::mt19937 random(1);
  for (int length = 1; length <= 14; ++length) {
    constexpr int rows = 37;
    Doubles logits = doubles(random_tensor(random, dtype, {rows, length}, -5, 5));
    if (length > 1) logits[length] = -std::numeric_limits<double>::infinity();
    Doubles logarithms = logits;
    Doubles probabilities;
    for (int row = 0; row < rows; ++row) {
      double sum = 0;
      for (int i = 0; i < length; ++i) sum += std::exp(logits[row * length + i]);
      for (int i = 0; i < length; ++i) probabilities.push_back(std::exp(logarithms[row * length + i] -= std::log(sum)));
    }
    Graph graph;
    const Output x = graph.placeholder("x", dtype, {rows, length});
    const auto got = Session(graph).run({{x, tensor_of(dtype, logits, x.shape())}}, {softmax(x), log_softmax(x)});
    const double tolerance = dtype == DType::float32 ? 2e-6 : 1e-14;
    check_close(got[0], probabilities, tolerance);
    check_close(got[1], logarithms, tolerance, tolerance);
  }
}

TEST_CASE("many short rows are summed into a few segments, accurately and with checked ids") {
  constexpr int count = 300'007;
  const int width = GENERATE(1, 3);
  std::vector<std::int32_t> ids(count);
  Doubles expected(static_cast<std::size_t>(6) * width);
  for (int i = 0; i < count; ++i) {
    ids[i] = i % 100 < 6 ? i % 100 - 1 : 2;
    for (int j = 0; ids[i] >= 0 && j < width; ++j) expected[ids[i] * width + j] += 0.1F;
  }
  Graph graph;
  const Output fed = graph.placeholder<std::int32_t>("ids", {count});
  const Output sums = unsorted_segment_sum(fill({count, width}, graph.constant(0.1F)), fed, 6);
  check_close(Session(graph).run({{fed, ids}}, {sums})[0], expected, 1e-6);
  ids[200'000] = ids[290'000] = 6;
  CHECK_THROWS_WITH(Session(graph).run({{fed, ids}}, {sums}), ContainsSubstring("segment_ids[200000] = 6"));
}

TEST_CASE("a narrow matrix is transposed either way, and reversed, whatever its length") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  for (int64_t width = 2; width <= 9; ++width) {
    for (const int64_t length : {1, 7, 16, 17, 47, 64, 333}) {
      for (const Shape& shape : {Shape{length, width}, Shape{width, length}}) {
        INFO(fmt::format("{} {}", dtype, shape));
        Doubles numbers;
        Doubles expected;
        Doubles reversed;
        for (int64_t i = 0; i < shape.elements(); ++i) {
          const int64_t source = i % shape[0] * shape[1] + i / shape[0];
          reversed.push_back(static_cast<double>(i + shape[1] - 1 - 2 * (i % shape[1])));
          numbers.push_back(static_cast<double>(i));
          expected.push_back(static_cast<double>(source));
        }
        const auto build = [](const Outputs& x) { return transpose(x[0]); };
        check_close(evaluate({tensor_of(dtype, numbers, shape)}, build), expected, 0);
        const auto turn = [](const Outputs& x) { return reverse(x[0], {1}); };
        check_close(evaluate({tensor_of(dtype, numbers, shape)}, turn), reversed, 0);
      }
    }
  }
}

TEST_CASE("a fused map broadcasts either operand") {
  const DType dtype = GENERATE(DType::float32, DType::float64, DType::int32, DType::int64);
  const std::vector<std::pair<Shape, Shape>> cases = {{{}, {}},
                                                      {{15}, {}},
                                                      {{257}, {257}},
                                                      {{0, 3}, {3}},
                                                      {{70'001}, {1}},
                                                      {{1031, 3}, {3}},
                                                      {{1031, 3}, {1031, 1}},
                                                      {{131, 1}, {1, 67}},
                                                      {{5, 1031}, {5, 1}},
                                                      {{67, 16}, {16}},
                                                      {{67, 33}, {67, 1}},
                                                      {{3, 1, 17}, {5, 1}},
                                                      {{2, 9, 1, 3}, {1, 7, 3}}};
  for (const auto& [first, second] : cases) {
    INFO(fmt::format("{} {} and {}", dtype, first, second));
    const Tensor a = whole_numbers(dtype, first);
    const Tensor b = whole_numbers(dtype, second);
    const auto formula = [](const Outputs& x) { return where(x[0] < x[1], x[0] * x[1] + x[1], x[1] - x[0]); };
    const Tensor result = evaluate({a, b}, formula);
    const Shape shape = result.shape();
    const Doubles left = doubles(a);
    const Doubles right = doubles(b);
    Doubles expected;
    for (int64_t i = 0; i < result.size(); ++i) {
      const double x = left[broadcast_source(i, shape, first)];
      const double y = right[broadcast_source(i, shape, second)];
      expected.push_back(x < y ? x * y + y : y - x);
    }
    check_close(result, expected, 0);
  }
}

TEST_CASE("quotients and square roots are correctly rounded") {
  std::mt19937 random(1);
  const double high = GENERATE(1e-30, 1.0, 3e38);
  const Tensor a = random_tensor(random, DType::float32, {259}, 0, high);
  const Tensor b = random_tensor(random, DType::float32, {259}, high / 2, high);
  const Tensor quotients = evaluate({a, b}, [](const Outputs& x) { return x[0] / x[1]; });
  const Tensor roots = evaluate({a}, [](const Outputs& x) { return sqrt(x[0]); });
  for (int64_t i = 0; i < a.size(); ++i) {
    REQUIRE(quotients.values<float>()[i] == a.values<float>()[i] / b.values<float>()[i]);
    REQUIRE(roots.values<float>()[i] == std::sqrt(a.values<float>()[i]));
  }
}

TEST_CASE("functions are within a few rounding errors of the C library's") {
  struct Function {
    const char* name;
    Output (*op)(Input);
    double (*reference)(double);
    double low, high;
  };
  const std::vector<Function> functions = {
      {"exp", symgrad::exp, [](double x) { return std::exp(x); }, -80, 88},
      {"log", symgrad::log, [](double x) { return std::log(x); }, 0, 3},
      {"log", symgrad::log, [](double x) { return std::log(x); }, 0, 1e30},
      {"sqrt", symgrad::sqrt, [](double x) { return std::sqrt(x); }, 0, 1e6},
      {"tanh", symgrad::tanh, [](double x) { return std::tanh(x); }, -25, 25},
      {"tanh", symgrad::tanh, [](double x) { return std::tanh(x); }, -1e-3, 1e-3},
      {"sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, -80, 80}};
  const DType dtype = GENERATE(DType::float32, DType::float64);
  std::mt19937 random(1);
  for (const Function& function : functions) {
    INFO(fmt::format("{} in {}", function.name, dtype));
    const auto apply = [&](const Outputs& x) { return function.op(x[0]); };
    const Tensor x = random_tensor(random, dtype, {2051}, function.low, function.high);
    Doubles expected = doubles(x);
    std::ranges::transform(expected, expected.begin(), function.reference);
    check_close(evaluate({x}, apply), expected, dtype == DType::float32 ? 1e-6 : 2e-15);

    constexpr double inf = std::numeric_limits<double>::infinity();
    const Doubles edges = {0, inf, -inf, std::nan("")};
    const Doubles at_edges = doubles(evaluate({tensor_of(dtype, edges, {4})}, apply));
    for (std::size_t i = 0; i < edges.size(); ++i) {
      INFO("at " << edges[i] << " it is " << at_edges[i]);
      const double wanted = function.reference(edges[i]);
      CHECK((std::isnan(wanted) ? std::isnan(at_edges[i]) : at_edges[i] == wanted));
    }
  }
}

// -(1 + 2e) + (1 + e)² is e², which is lost if the square is rounded first.
TEST_CASE("products fuse multiplication and addition on every instruction set that can") {
  const auto [dtype, e] = GENERATE(table<DType, double>({{DType::float32, 0x1p-13}, {DType::float64, 0x1p-28}}));
  const int64_t columns = GENERATE(32, 71);
  const Tensor a = tensor_of(dtype, {-(1 + 2 * e), 1 + e, -(1 + 2 * e), 1 + e}, {2, 2});
  Doubles b(columns, 1);
  b.resize(2 * columns, 1 + e);
  const Tensor product =
      evaluate({a, tensor_of(dtype, b, {2, columns})}, [](const Outputs& v) { return matmul(v[0], v[1]); });
  CHECK(doubles(product) == Doubles(2 * columns, instruction_set() == "sse2" ? 0 : e * e));
}

TEST_CASE("a run rounds to nearest and flushes subnormals, and leaves the caller's mode as it was") {
  const Tensor x = Tensor::from<float>({1e-30F, 1.1F}, {2});
  const Tensor y = Tensor::from<float>({1e-10F, 1.1F}, {2});
  const Doubles expected = {0, 1.1F * 1.1F};
  for (const int rounding : {FE_UPWARD, FE_DOWNWARD}) {
    std::fesetround(rounding);
    const Tensor product = evaluate({x, y}, [](const Outputs& v) { return v[0] * v[1]; });
    const volatile float small = 1e-30F;
    const float subnormal = small * 1e-10F;
    const int afterwards = std::fegetround();
    std::fesetround(FE_TONEAREST);
    CHECK(afterwards == rounding);
    CHECK(subnormal > 0);
    CHECK(doubles(product) == expected);
  }
}

}  // namespace
}  // namespace symgrad::test
