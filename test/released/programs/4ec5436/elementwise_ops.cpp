// Elementwise functions, passed around as values and compared with the standard library's.
#include "check.hpp"

namespace program {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

#define FUNCTION_OF_X(value) []([[maybe_unused]] double x) -> double { return value; }
#define FUNCTION_OF_XY(value) [](double x, double y) -> double { return value; }

void use_unary_functions() {
  const std::vector<std::pair<std::function<sg::Output(sg::Input)>, double (*)(double)>> functions = {
      {sg::exp, FUNCTION_OF_X(std::exp(x))},
      {sg::log, FUNCTION_OF_X(std::log(x))},
      {sg::sqrt, FUNCTION_OF_X(std::sqrt(x))},
      {sg::square, FUNCTION_OF_X(x * x)},
      {sg::tanh, FUNCTION_OF_X(std::tanh(x))},
      {sg::sigmoid, logistic},
      {sg::relu, FUNCTION_OF_X(std::max(x, 0.0))},
      {sg::abs, FUNCTION_OF_X(std::abs(x))},
      {sg::reciprocal, FUNCTION_OF_X(1 / x)},
      {sg::rsqrt, FUNCTION_OF_X(1 / std::sqrt(x))},
      {sg::expm1, FUNCTION_OF_X(std::expm1(x))},
      {sg::log1p, FUNCTION_OF_X(std::log1p(x))},
      {sg::sin, FUNCTION_OF_X(std::sin(x))},
      {sg::cos, FUNCTION_OF_X(std::cos(x))},
      {sg::tan, FUNCTION_OF_X(std::tan(x))},
      {sg::asin, FUNCTION_OF_X(std::asin(x))},
      {sg::acos, FUNCTION_OF_X(std::acos(x))},
      {sg::atan, FUNCTION_OF_X(std::atan(x))},
      {sg::sinh, FUNCTION_OF_X(std::sinh(x))},
      {sg::cosh, FUNCTION_OF_X(std::cosh(x))},
      {sg::asinh, FUNCTION_OF_X(std::asinh(x))},
      {sg::acosh, FUNCTION_OF_X(std::acosh(x))},
      {sg::atanh, FUNCTION_OF_X(std::atanh(x))},
      {sg::erf, FUNCTION_OF_X(std::erf(x))},
      {sg::erfc, FUNCTION_OF_X(std::erfc(x))},
      {sg::lgamma, FUNCTION_OF_X(std::lgamma(x))},
      {sg::digamma, FUNCTION_OF_X((std::lgamma(x + 1e-5) - std::lgamma(x - 1e-5)) / 2e-5)},
      {sg::sign, FUNCTION_OF_X(x > 0 ? 1 : -1)},
      {sg::floor, FUNCTION_OF_X(std::floor(x))},
      {sg::ceil, FUNCTION_OF_X(std::ceil(x))},
      {sg::round, FUNCTION_OF_X(std::nearbyint(x))},
      {sg::relu6, FUNCTION_OF_X(std::clamp(x, 0.0, 6.0))},
      {sg::elu, FUNCTION_OF_X(x > 0 ? x : std::expm1(x))},
      {sg::selu, FUNCTION_OF_X(1.05070098736 * (x > 0 ? x : 1.67326324235 * std::expm1(x)))},
      {sg::softplus, FUNCTION_OF_X(std::log1p(std::exp(x)))},
      {sg::softsign, FUNCTION_OF_X(x / (1 + std::abs(x)))},
      {sg::gelu, FUNCTION_OF_X(x * (1 + std::tanh(0.797884560803 * (x + 0.044715 * x * x * x))) / 2)},
      {sg::gelu_erf, FUNCTION_OF_X(x * (1 + std::erf(x / std::sqrt(2))) / 2)},
      {sg::silu, FUNCTION_OF_X(x * logistic(x))},
      {sg::identity, FUNCTION_OF_X(x)},
      {sg::stop_gradient, FUNCTION_OF_X(x)},
      {sg::zeros_like, FUNCTION_OF_X(0)},
      {sg::ones_like, FUNCTION_OF_X(1)},
      {sg::cast<std::int32_t>, FUNCTION_OF_X(std::trunc(x))},
  };
  for (const auto& [function, reference] : functions) {
    Doubles points, expected;
    for (const double point : {-0.75, 0.25, 6.5}) {
      if (std::isnan(reference(point))) continue;
      points.push_back(point);
      expected.push_back(reference(point));
    }
    sg::Graph graph;
    expect(function(given(graph, points)), expected);
  }
}

void use_binary_functions() {
  const std::vector<std::pair<std::function<sg::Output(sg::Input, sg::Input)>, double (*)(double, double)>> functions =
      {
          {std::plus<>(), FUNCTION_OF_XY(x + y)},
          {std::minus<>(), FUNCTION_OF_XY(x - y)},
          {std::multiplies<>(), FUNCTION_OF_XY(x * y)},
          {std::divides<>(), FUNCTION_OF_XY(x / y)},
          {[](sg::Input x, sg::Input y) { return x < y; }, FUNCTION_OF_XY(x < y)},
          {[](sg::Input x, sg::Input y) { return x <= y; }, FUNCTION_OF_XY(x <= y)},
          {[](sg::Input x, sg::Input y) { return x > y; }, FUNCTION_OF_XY(x > y)},
          {[](sg::Input x, sg::Input y) { return x >= y; }, FUNCTION_OF_XY(x >= y)},
          {sg::equal, FUNCTION_OF_XY(x == y)},
          {sg::not_equal, FUNCTION_OF_XY(x != y)},
          {sg::floor_div, FUNCTION_OF_XY(std::floor(x / y))},
          {sg::floor_mod, FUNCTION_OF_XY(x - y * std::floor(x / y))},
          {sg::pow, FUNCTION_OF_XY(std::pow(x, y))},
          {sg::squared_difference, FUNCTION_OF_XY((x - y) * (x - y))},
          {sg::atan2, FUNCTION_OF_XY(std::atan2(x, y))},
          {sg::maximum, FUNCTION_OF_XY(std::max(x, y))},
          {sg::minimum, FUNCTION_OF_XY(std::min(x, y))},
          {sg::multiply_no_nan, FUNCTION_OF_XY(x * y)},
          {sg::zero_product, FUNCTION_OF_XY(x * y)},
          {sg::xdivy, FUNCTION_OF_XY(x / y)},
          {sg::divide_no_nan, FUNCTION_OF_XY(x / y)},
          {sg::xlogy, FUNCTION_OF_XY(x * std::log(y))},
          {sg::xlog1py, FUNCTION_OF_XY(x * std::log1p(y))},
          {sg::squared_error, FUNCTION_OF_XY((x - y) * (x - y))},
          {sg::absolute_error, FUNCTION_OF_XY(std::abs(x - y))},
          {sg::sigmoid_cross_entropy, FUNCTION_OF_XY(std::log1p(std::exp(x)) - x * y)},
      };
  for (const auto& [function, reference] : functions) {
    sg::Graph graph;
    expect(function(given(graph, {-2.5, 0.5, 3.25}), given(graph, {1, 0.5, 0.5})),
           {reference(-2.5, 1), reference(0.5, 0.5), reference(3.25, 0.5)});
  }
}

// One text for numbers and for graphs, which argument-dependent lookup tells apart.
template <class T>
auto damped_wave(const T& t) {
  using std::exp, std::sin;
  return exp(-t) * sin(t);
}

}  // namespace

void use_elementwise_ops() {
  use_unary_functions();
  use_binary_functions();

  using namespace symgrad;
  using namespace std;
  Graph graph;
  const Output x = given(graph, {-1, 2});
  auto f = sg::tanh;
  Output (*pointer)(Input) = &sg::relu;
  expect(f(pointer(x)), {0, tanh(2.0)});
  expect(damped_wave(x), {damped_wave(-1.0), damped_wave(2.0)});
  expect(abs(x) * abs(-2) + pow(x, 2) + sqrt(4.0), {5, 10});

  Output y = x;
  y += 3;
  y *= x;
  y -= 1;
  y /= 2;
  expect(y, {-1.5, 4.5});
  expect(add_n({x, x, y}), {-3.5, 8.5});
  expect(clip_by_value(x, 0, 1), {0, 1});
  expect(where(x > 0, x, 7), {7, 2});
  expect(leaky_relu(x) + leaky_relu(x, 0.5), {-0.7, 4});
  expect(polygamma(1, abs(x)), {M_PI * M_PI / 6, M_PI * M_PI / 6 - 1});
  expect(cast(x, DType::boolean).dtype() == DType::boolean && cast<float>(x).dtype() == DType::float32);

  const Output odd = given(graph, {1, infinity, not_a_number});
  expect(is_finite(odd), {1, 0, 0});
  expect(sg::logical_or(is_inf(odd), is_nan(odd)), {0, 1, 1});
  expect(sg::logical_and(sg::logical_not(is_inf(odd)), sg::logical_not(is_nan(odd))), {1, 0, 0});
}

}  // namespace program
