// The builder functions that other tests reach only through their ops' names, with values from their definitions.
#include <limits>
#include <numeric>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct Builders {
  Output fed(const Doubles& values, const Shape& shape) {
    const std::vector<std::int64_t> unknown(shape.rank(), any);
    const Output x = graph.placeholder(fmt::format("x{}", feeds.size()), dtype, unknown);
    feeds.push_back({x, tensor_of(dtype, values, shape)});
    return x;
  }
  Output fed(const Doubles& values) { return fed(values, {values.size()}); }

  void check(const Output& result, const Doubles& expected) const {
    for (const bool optimize : {true, false}) {
      const Tensor actual = Session(graph, {.optimize = optimize}).run(feeds, {result})[0];
      check_close(actual, expected, dtype == DType::float32 ? 2e-6 : 1e-13);
    }
  }
  void check_slope(const Output& y, const Output& x, const Doubles& expected) const {
    check(gradients(y, {x})[0], expected);
  }

  DType dtype = GENERATE(DType::float32, DType::float64);
  Graph graph;
  std::vector<Feed> feeds;
};

TEST_CASE_METHOD(Builders, "activations and reciprocal have the values and slopes of their definitions") {
  struct Definition {
    const char* name;
    std::function<Output(Input)> builder;
    double (*value)(double);
    double (*slope)(double);
  };
  static constexpr double scale = 1.0507009873554804934, alpha = 1.6732632423543772848;
  const std::vector<Definition> definitions = {
      {"relu6", relu6, [](double x) { return std::clamp(x, 0.0, 6.0); },
       [](double x) { return x > 0 && x < 6 ? 1.0 : 0.0; }},
      {"leaky_relu", [](Input x) { return leaky_relu(x); }, [](double x) { return x > 0 ? x : 0.2 * x; },
       [](double x) { return x > 0 ? 1 : 0.2; }},
      {"leaky_relu with alpha", [](Input x) { return leaky_relu(x, 1.5); },
       [](double x) { return x > 0 ? x : 1.5 * x; }, [](double x) { return x > 0 ? 1 : 1.5; }},
      {"elu", elu, [](double x) { return x > 0 ? x : std::expm1(x); },
       [](double x) { return x > 0 ? 1 : std::exp(x); }},
      {"selu", selu, [](double x) { return scale * (x > 0 ? x : alpha * std::expm1(x)); },
       [](double x) { return scale * (x > 0 ? 1 : alpha * std::exp(x)); }},
      {"silu", silu, [](double x) { return x / (1 + std::exp(-x)); },
       [](double x) { return (1 + x / (1 + std::exp(x))) / (1 + std::exp(-x)); }},
      {"softsign", softsign, [](double x) { return x / (1 + std::abs(x)); },
       [](double x) { return std::pow(1 + std::abs(x), -2); }},
      {"reciprocal", reciprocal, [](double x) { return 1 / x; }, [](double x) { return -1 / (x * x); }},
  };
  const Doubles points = {-2.5, -0.5, -0.125, 0.25, 1, 5.5, 6, 7};
  const Output x = fed(points);
  for (const Definition& definition : definitions) {
    INFO(definition.name);
    Doubles values, slopes;
    std::ranges::transform(points, std::back_inserter(values), definition.value);
    std::ranges::transform(points, std::back_inserter(slopes), definition.slope);
    check(definition.builder(x), values);
    check_slope(definition.builder(x), x, slopes);
  }
}

TEST_CASE_METHOD(Builders, "xlogy and xlog1py are 0 where x is") {
  const Output x = fed({2, -3, 0});
  const Output y = fed({4, 0.5, 0});
  for (const Output& result : {xlogy(x, y), xlog1py(x, y - 1)}) {
    check(result, {2 * std::log(4), -3 * std::log(0.5), 0});
    check_slope(result, y, {0.5, -6, 0});
    check(slice(gradients(result, {x})[0], {Slice{0, 2}}), {std::log(4), std::log(0.5)});
  }
  check(xlog1py(x, 1e-20), {2e-20, -3e-20, 0});
}

TEST_CASE_METHOD(Builders, "floor_mod has the sign of its divisor") {
  const Output x = fed({7, -7, 7, -7, 6});
  const Output y = fed({3, 3, -3, -3, 3});
  check(floor_mod(x, y), {1, 2, -2, -1, 0});
  check(floor_mod(x / 2, y), {0.5, 2.5, -2.5, -0.5, 0});
  check(floor_mod(cast<std::int32_t>(x), cast<std::int32_t>(y)), {1, 2, -2, -1, 0});
  check(floor_mod(cast<std::int64_t>(x), cast<std::int64_t>(y)), {1, 2, -2, -1, 0});
  check_slope(floor_mod(x, y), x, {1, 1, 1, 1, 1});
  check_slope(floor_mod(x, y), y, {-2, 3, 3, -2, -2});
}

TEST_CASE_METHOD(Builders, "squared_difference broadcasts") {
  const Output x = fed({1, 5}, {2, 1});
  const Output y = fed({0, 2, 5});
  check(squared_difference(x, y), {1, 1, 16, 25, 9, 0});
  check_slope(squared_difference(x, y), x, {-8, 16});
  check_slope(squared_difference(x, y), y, {-12, -4, 8});
}

TEST_CASE_METHOD(Builders, "is_nan, is_inf and logical_not tell the kinds of floats apart") {
  const Output x = fed({0, -3e38, HUGE_VAL, -HUGE_VAL, std::numeric_limits<double>::quiet_NaN()});
  CHECK(is_nan(x).dtype() == DType::boolean);
  check(is_nan(x), {0, 0, 0, 0, 1});
  check(is_inf(x), {0, 0, 1, 1, 0});
  check(logical_not(is_inf(x)), {1, 1, 0, 0, 1});
  check_slope(where(logical_not(is_nan(x)), x, 0), x, {1, 1, 1, 1, 0});
}

TEST_CASE_METHOD(Builders, "argmin takes the first of equal elements, and passes over NaN") {
  const Output x = fed({3, 1, 1, std::numeric_limits<double>::quiet_NaN(), 2, -4}, {2, 3});
  CHECK(argmin(x, 0).dtype() == DType::int64);
  check(argmin(x, 0), {0, 0, 1});
  check(argmin(x, -1), {1, 2});
  check_slope(gather(x, argmin(x, 1), 1, 1), x, {0, 1, 0, 0, 0, 1});
}

TEST_CASE_METHOD(Builders, "element_count multiplies the extents of the run") {
  const Output x = fed({1, 2, 3, 4, 5, 6}, {3, 2});
  CHECK(element_count(x).dtype() == DType::int64);
  check(element_count(x), {6});
  check(element_count(fed({7}, {})), {1});
  check(element_count(fed({}, {0, 4})), {0});
  check_slope(reduce_sum(x) * cast(element_count(x), dtype), x, Doubles(6, 6));
}

TEST_CASE("the scaled initializers have the variance and the range that they promise") {
  // A window of 6 with 50 inputs and 150 outputs.
  constexpr double he = 2.0 / 300, glorot = 2.0 / 1200;
  // In standard deviations. A normal that is cut off at 2 keeps 0.8796 of its own.
  const double uniform_reach = std::sqrt(3), normal_reach = 2 / 0.8796;
  const std::tuple<Initializer, double, double> cases[] = {{init::he_uniform(), he, uniform_reach},
                                                           {init::he_normal(), he, normal_reach},
                                                           {init::glorot_uniform(), glorot, uniform_reach},
                                                           {init::glorot_normal(), glorot, normal_reach}};
  for (const auto& [initializer, variance, reach] : cases) {
    Graph graph;
    const Variable w = graph.variable<double>("w", {2, 3, 50, 150}, initializer);
    Session session(graph);
    session.initialize_variables();
    const Doubles values = doubles(session.read(w));
    const auto count = static_cast<double>(values.size());
    // Each bound is over four standard errors.
    CHECK(std::abs(std::accumulate(values.begin(), values.end(), 0.0) / count) < 0.02 * std::sqrt(variance));
    CHECK_THAT(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count,
               WithinRel(variance, 0.03));
    CHECK_THAT(std::ranges::max(values), WithinRel(reach * std::sqrt(variance), 0.01));
    CHECK_THAT(std::ranges::min(values), WithinRel(-reach * std::sqrt(variance), 0.01));
  }
}

}  // namespace
}  // namespace symgrad::test
