// Loops, branches, and the ops whose meaning differs from that of ONNX's.
#include "support/onnx_round_trip.hpp"

namespace symgrad::test {
namespace {

void check_program(std::string_view name, const Tensor& fed, const std::function<Outputs(const Output&)>& program) {
  for (const Shape& shape : {fed.shape(), Shape(std::vector(fed.shape().rank(), any))}) {
    Graph graph;
    const Outputs outputs = program(graph.placeholder("x", fed.dtype(), shape));
    INFO(name << " on " << to_string(shape));
    CHECK_NOTHROW(check_round_trip(name, {Session(graph), {{"x", fed}}, outputs}));
  }
}

Output doubled_past(const Output& start, const Output& limit) {
  return while_loop([&](const Outputs& x) { return reduce_sum(abs(x[0])) < limit; },
                    [&](const Outputs& x) { return Outputs{2 * x[0] + 0.1 * sin(start)}; }, {start})[0];
}

TEST_CASE("nested loops and branches come back from ONNX, with their captures and gradients", "[onnx]") {
  const auto nested = [](const Output& x) {
    const auto step = [&](const Outputs& carry, const Outputs& row) {
      const Output next = cond(
          reduce_sum(row[0]) > 0, [&] { return Outputs{doubled_past(row[0], 3 + reduce_sum(square(x)))}; },
          [&] { return Outputs{carry[0]}; })[0];
      return ScanResult{{tanh(carry[0] + 0.1 * next)}, {next, row[0] * carry[0], next}};
    };
    const ScanResult result = scan(step, {reduce_sum(x, {.axes = {0}})}, {x});
    return with_derivatives(result.ys[0] * result.ys[1] + result.ys[2] + result.carry[0], {x}, 2);
  };
  check_program("nested", Tensor::from<double>({0.5, 0.25, -1, 0.3, 0.1, 0.7}, {3, 2}), nested);
  check_program("no_steps", Tensor::from<double>({}, {0, 2}), nested);
}

TEST_CASE("integers keep their rounding, their width and their order in ONNX", "[onnx]") {
  constexpr std::int64_t large = std::int64_t{1} << 31;
  check_program("division", Tensor::from<std::int32_t>({7, -7, 6, -1}), [](const Output& x) {
    return Outputs{x / -2, floor_div(x, -2), floor_mod(x, -2), floor_div(x, reverse(x, {0})), relu(x), cumprod(x)};
  });
  check_program("least_quotient", Tensor::from<std::int32_t>({INT32_MIN + 1, INT32_MAX}),
                [](const Output& x) { return Outputs{floor_div(x, 7), floor_div(x, -9)}; });
  check_program("wide", Tensor::from<std::int64_t>({1, large + 5, 3, -large - 9, 5, large + 4, 7, -large, 9}),
                [](const Output& x) {
                  return Outputs{reduce_max(x), reduce_min(x), maximum(x, 2), minimum(x, 2), argmax(x, 0), sort(x)};
                });
  check_program("narrow", Tensor::from<std::uint8_t>({200, 100, 3}), [](const Output& x) {
    return Outputs{reduce_sum(x), reduce_mean(x), cumsum(x), top_k(x, 2).values, where(x > 50, x < 150, x < 5)};
  });
}

TEST_CASE("ties, zeros and NaN keep their meaning in ONNX", "[onnx]") {
  const float nan = std::nanf("");
  check_program("nan", Tensor::from<float>({1, nan, 3, 3, 0, INFINITY, nan}), [](const Output& x) {
    return Outputs{multiply_no_nan(x, 0 * cast<float>(x > 2)),
                   reduce_max(x),
                   argmax(x, 0),
                   argsort(x),
                   unique(x).indices,
                   searchsorted(sort(x), x),
                   erf(x)};
  });
  check_program("ties", Tensor::from<float>({1, 1, 1, 1, 0, 2, 2, 1}, {2, 2, 2, 1}),
                [](const Output& x) { return with_derivatives(max_pool(x), {x}, 2); });
  check_program("slices", Tensor::from<float>({1, 2, 3, 4, 5, 6}, {2, 3}), [](const Output& x) {
    return Outputs{x[{Slice{}, Slice{-9, {}, -1}}], x[{-1, new_axis, Slice{9, {}, -2}}],
                   scatter_update(x, Tensor::from<int>({0, 0}, {2, 1}), x)};
  });
}

TEST_CASE("formulas for float64 are accurate over their whole range", "[onnx]") {
  const Tensor points =
      Tensor::from<double>({-20.3, -5.5, -0.999, -0.5, -1e-9, 1e-12, 0.3, 0.51, 0.9999, 1.7, 6.3, 25});
  using Function = Output (*)(Input);
  for (const Function function : std::initializer_list<Function>{cos, tan, asin, acos, atan, sinh, cosh, asinh, acosh,
                                                                 atanh, erf, erfc, expm1, log1p, lgamma, digamma}) {
    // Each is compared with the value of the library's kernel, so the ratio tells the relative error.
    Graph graph;
    const Output x = graph.placeholder<double>("x", {any});
    const Tensor exact = Session(graph).run({{x, points}}, {function(x)})[0];
    check_round_trip("formula", {Session(graph), {{"x", points}}, {function(x) / exact}});
  }
}

}  // namespace
}  // namespace symgrad::test
