#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

using Function = std::function<Output(const Output&)>;

Output ieee_slope(const Output& y, const Output& x) { return gradients(y, {x}, {.keep_zeros = false})[0]; }

// A NaN fails every comparison, so this number stands in for it.
constexpr double was_nan = -999;
Output marked(const Output& x) { return where(is_nan(x), was_nan, x); }

const std::vector<std::pair<std::string, Function>> smooth_functions = {
    {"sqrt", sqrt},
    {"rsqrt", rsqrt},
    {"reciprocal", reciprocal},
    {"tanh", tanh},
    {"sigmoid", sigmoid},
    {"exp", exp},
    {"log", log},
    {"sin", sin},
    {"atan", atan},
    {"softplus", softplus},
    {"softsign", softsign},
    {"silu", silu},
    {"gelu", [](const Output& x) { return gelu(x); }},
    {"product", [](const Output& x) { return x * x; }},
    {"quotient", [](const Output& x) { return 2 / x; }},
    {"power", [](const Output& x) { return pow(x, x); }},
    {"atan2", [](const Output& x) { return atan2(x, 1); }},
    {"xlogy", [](const Output& x) { return xlogy(2, x); }},
    {"log_softmax", [](const Output& x) { return log_softmax(x); }},
    {"softmax", [](const Output& x) { return softmax(x); }},
    {"reduce_prod", [](const Output& x) { return reduce_prod(x); }},
    {"cumprod", [](const Output& x) { return cumprod(x, 0); }},
    {"exclusive cumprod", [](const Output& x) { return cumprod(x, 0, {.exclusive = true}); }},
    {"sigmoid in a loop", [](const Output& x) {
       return scan([](const Outputs&, const Outputs& in) { return ScanResult{{}, {sigmoid(in[0])}}; }, {}, {x}).ys[0];
     }}};

TEST_CASE_METHOD(Evaluation, "without keep_zeros, no rule hides a NaN slope behind a zero gradient") {
  const Output x = value({not_a_number, not_a_number, not_a_number});
  for (const auto& [name, function] : smooth_functions) {
    INFO(name);
    const Output y = function(x);
    CHECK(run(gradients(y, {x}, {.seed = zeros_like(y)})[0])[0] == 0);
    const Output unguarded = gradients(y, {x}, {.seed = zeros_like(y), .keep_zeros = false})[0];
    for (const bool optimize : {true, false}) CHECK(std::isnan(run(unguarded, optimize)[0]));
  }
}

TEST_CASE_METHOD(Evaluation, "keep_zeros changes no finite gradient") {
  const Output x = value({0.3, 1.7, 2.9});
  for (const auto& [name, function] : smooth_functions) {
    INFO(name);
    const Output y = sin(function(x));
    CHECK(run(ieee_slope(y, x), false) == run(slope(y, x), false));
    check_unexported(ieee_slope(ieee_slope(y, x), x), run(slope(slope(y, x), x)), 1e-5);
  }
}

TEST_CASE_METHOD(Evaluation, "keep_zeros holds inside bodies") {
  const Output x = value({0}, {});
  const auto wave = [](const Outputs& in) { return Outputs{cos(sqrt(in[0]))}; };
  const auto scan_step = [&](const Outputs& carry, const Outputs&) { return ScanResult{wave(carry)}; };
  const auto is_small = [](const Outputs& carry) { return carry[0] < 0.5; };
  const auto in_branch = [&] { return recompute(wave, {x}); };
  const auto by_hand = [](GradientContext& c) { c.set(0, xdivy(c.grad(0), 2 * c.output(0))); };
  for (const Output& y :
       {wave({x})[0], scan(scan_step, {x}, {value({1, 2})}).carry[0], while_loop(is_small, wave, {x})[0],
        cond(x < 1, in_branch, [&] { return Outputs{x}; })[0], cos(custom_gradient(sqrt(x), {x}, by_hand))}) {
    check_unexported(slope(y, x), {0});
    check_unexported(marked(ieee_slope(y, x)), {was_nan});
  }
}

TEST_CASE_METHOD(Evaluation, "the transforms pass keep_zeros on") {
  const Output x = value({0}, {});
  const Output y = sqrt(x * x);
  for (const bool keep_zeros : {true, false}) {
    const Doubles expected = {keep_zeros ? 0 : was_nan};
    check_unexported(marked(jvp(y, {x}, {1}, {.keep_zeros = keep_zeros})), expected);
    check_unexported(marked(jacobian(cos(sqrt(x)), x, {.keep_zeros = keep_zeros})), expected);
  }
}

TEST_CASE_METHOD(Evaluation, "without keep_zeros, where selects and an op's own zeros still win") {
  const Output x = value({-1, 0, 4});
  check(marked(ieee_slope(where(x > 0, sqrt(x), 0), x)), {was_nan, was_nan, 0.25});
  check(ieee_slope(where(x > 0, sqrt(where(x > 0, x, 1)), 0), x), {0, 0, 0.25});
  const Output zero = value({0, 0, 0});
  check(ieee_slope(xlogy(zero, abs(x)), x), {0, 0, 0});
  check(ieee_slope(pow(x, zero), x), {0, 0, 0});
  check(ieee_slope(inf * multiply_no_nan(x, zero), x), {0, 0, 0});
  const auto block = [&](const Outputs& in) { return Outputs{square(1 + multiply_no_nan(inf, in[1]) + in[0])}; };
  check_unexported(ieee_slope(recompute(block, {x, zero})[0], x), {0, 2, 10});
  const Output masked = multiply_no_nan(x, zero);
  check(gradients(masked, {x}, {.seed = zero, .keep_zeros = false})[0], {0, 0, 0});
  const Output power = pow(x, zero);
  check(gradients(power, {x}, {.seed = zero, .keep_zeros = false})[0], {0, 0, 0});
}

TEST_CASE_METHOD(Evaluation, "without keep_zeros, a factor that leaves a sum brings no guard back") {
  const Output x = value(Doubles(64 * 64, inf), {64, 64});
  const Output w = value(Doubles(64, 1), {64, 1});
  const Output y = value(Doubles(64, 0), {64, 1}) * (x * w);
  check_unexported(slope(y, w), Doubles(64, 0));
  check_unexported(marked(ieee_slope(y, w)), Doubles(64, was_nan));
}

TEST_CASE_METHOD(Evaluation, "without keep_zeros, a singular matrix has no slope of its log-determinant") {
  const Output a = value({1, 2, 2, 4}, {2, 2});
  const Output y = where(value({0}, {}) > 1, log_determinant(a).log_abs, 0);
  check_unexported(slope(y, a), Doubles(4, 0));
  check_unexported(marked(ieee_slope(y, a)), Doubles(4, was_nan));
}

}  // namespace
}  // namespace symgrad::test
