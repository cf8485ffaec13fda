#include <iomanip>
#include <numeric>
#include <sstream>
#include <thread>

#include "traced.hpp"

// Outside symgrad, so that names are found as they are in a user's program.
namespace real_tests {

namespace sg = symgrad;
using sg::InvalidArgument;
using sg::Output;
using sg::Outputs;
using sg::Real;
using namespace sg::test;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

TEST_CASE("arithmetic written for double compiles with Real and gives the same") {
  const auto function = []<class T>(const std::vector<T>& x) {
    constexpr T third = T(1) / 3;
    constexpr T tiny = std::numeric_limits<T>::epsilon();
    T a = 0;
    T b{};
    a += x[0] * T(2) - 3 * x[1] + x[2] / std::size_t{4} + 0.5F * x[0];
    b -= 1 / x[1] - x[2] * 2L;
    a *= a;
    b /= +x[0] - third;
    T c = x[0];
    const T before = c++;
    --c;
    const T moved = std::move(c);
    return std::vector<T>{a,
                          -b,
                          before + moved + tiny,
                          std::accumulate(x.begin(), x.end(), T(0)),
                          std::inner_product(x.begin(), x.end(), x.rbegin(), T{}),
                          T(7)};
  };
  check_template(function, {0.7, -1.3, 2.1});
}

TEST_CASE("a comparison counts as 0 or 1 in arithmetic") {
  const auto function = []<class T>(const std::vector<T>& x) {
    const T step = x[1] > 0;
    return std::vector<T>{x[0] * (x[0] > 0), (x[1] > 0) * x[1], step, T(x[0] > x[1]) - T(x[0] < x[1])};
  };
  check_template(function, {0.7, -1.3});
}

TEST_CASE("a difference of equal numbers has no sign, though the opposite one was traced first") {
  const auto function = []<class T>(const std::vector<T>& x) {
    using std::copysign;
    return std::vector<T>{1 - x[0], copysign(T(1), x[0] - 1)};
  };
  check_values(function, {{1}, {0}, {2}});
}

TEST_CASE("every way to place signs gives the right value, whichever is traced first") {
  for (unsigned seed = 0; seed < 8; ++seed) {
    const auto function = [&]<class T>(const std::vector<T>& x) {
      std::vector<T> operands = {x[0], -x[0], x[1], -x[1], 2.5, -2.5, 1, -1, x[0] - x[1] / 3, x[1] / 3 - x[0]};
      std::shuffle(operands.begin(), operands.end(), std::mt19937(seed));
      std::vector<T> results;
      for (const T& a : operands) {
        for (const T& b : operands) results.insert(results.end(), {a + b, a - b, a * b, a / b});
      }
      return results;
    };
    check_values(function, {{0.7, -1.3}});
  }
}

TEST_CASE("the functions of <cmath> agree with C's, in value and slope") {
  const auto function = []<class T>(const std::vector<T>& x) {
    using namespace std;
    vector<T> results;
    for (const T& a : {x[0], -x[0], x[1] - x[2], x[2] - x[1]}) {
      const T& b = x[2];
      const T p = 1 + a;
      results.insert(
          results.end(),
          {abs(a),         fabs(a),        sqrt(p),        cbrt(a),         exp(a),       exp2(a),
           expm1(a),       log(p),         log2(p),        log10(p),        log1p(a),     sin(a),
           cos(a),         tan(a),         asin(a),        acos(a),         atan(a),      sinh(a),
           cosh(a),        tanh(a),        asinh(a),       acosh(2 + a),    atanh(a),     erf(a),
           erfc(a),        lgamma(a),      atan2(a, b),    atan2(1, a),     pow(p, b),    pow(a, 3),
           pow(a, 2),      pow(a, -1),     pow(a, 0),      pow(a, 1),       pow(2.5, a),  hypot(a, b),
           hypot(a, 2, b), fmod(9 * a, b), copysign(b, a), copysign(a, -2), fma(a, b, 2), fdim(a, 0.1),
           fmax(a, 0),     fmin(0.2, a),   max(a, T(0)),   min(a, b - 1),   ldexp(a, 3),  clamp(a, -b, b / 9)});
    }
    return results;
  };
  check_template(function, {0.37, 0.6, 1.15});
}

TEST_CASE("the functions of <cmath> agree with C's at their edges") {
  const auto function = []<class T>(const std::vector<T>& x) {
    using namespace std;
    const T& a = x[0];
    const T& b = x[1];
    return vector<T>{floor(a),
                     ceil(a),
                     trunc(a),
                     round(a),
                     rint(a),
                     nearbyint(-a),
                     cbrt(a),
                     hypot(a, b),
                     fmax(a, b),
                     fmin(a, b),
                     fdim(a, b),
                     copysign(2, a),
                     where(isnan(a), 1, 0),
                     where(isinf(-a), 1, 0),
                     where(isfinite(a), 1, 0),
                     where(signbit(a), 1, 0)};
  };
  check_values(function,
               {{2.5, 1},
                {-2.5, 1},
                {0.49999999999999994, 1},
                {0.5, 0},
                {-0.0, 0},
                {0, 0},
                {27, -3},
                {1e300, 1e300},
                {-1e-300, 1e-300},
                {inf, 1},
                {-inf, 1},
                {not_a_number, 1},
                {1, not_a_number},
                {0x1p52 + 1, 1}},
               1e-15);
}

TEST_CASE("a difference is +0 at a tie, even if its opposite was traced first") {
  const auto function = []<class T>(const std::vector<T>& x) {
    using std::atan2;
    return std::vector<T>{atan2(x[0] - x[1], -1), atan2(x[1] - x[0], -1)};
  };
  check_values(function, {{2, 2}});
}

TEST_CASE("conditions combine, and where chooses by them") {
  const auto function = []<class T>(const std::vector<T>& x) {
    const T& a = x[0];
    T b = x[1];
    const bool yes = x.size() == 2;
    std::vector<T> results;
    for (const auto& condition :
         {a<b, a <= b, a> b, a >= b, a == b, a != b, 0 < a, b == 1, 1 != b, -a > -b, a < b && a > 0, a < b || a > 1,
          !(a < b), yes && a < b, a < b && !yes, yes || a < b, a < b || !yes}) {
      results.push_back(where(condition, 1, -b));
    }
    results.push_back(where(yes, a, b));
    return results;
  };
  check_values(function, {{1, 2}, {2, 1}, {1, 1}, {-1, 3}, {not_a_number, 1}});
}

TEST_CASE("the side that where does not take cannot spoil a gradient") {
  const Traced t(1);
  const Real y = where(t.x[0] > 0, sqrt(t.x[0]), 3 * t.x[0]);
  CHECK(t.run(sg::gradients(y.output(t.graph), {t.input})[0], {-4}) == Doubles{3});
}

TEST_CASE("constants, 0, 1 and signs cost no node") {
  const Traced t;
  const Real x = t.x[0];
  for (const Real& same : {x + 0, 0 + x, x - 0, x * 1, 1 * x, x / 1, -(-x), -1 * -x, -x / -1, 0 - -x, pow(x, 1)}) {
    CHECK(t.same(same, x));
  }
  CHECK(static_cast<double>(0 * x + 0 / x + x * 0 + exp(Real(0)) * 3) == 3);
  CHECK(static_cast<int>(floor(Real(7) / 2)) == 3);
  CHECK(static_cast<bool>(Real(1) < 2 && !(Real(1) == 2)));
  CHECK(t.ops() == 0);
  const Real y = t.x[1];
  const Real z = t.x[2];
  ((-1 * x) * y - -z * (-2 * -y) + cos(-x)).output(t.graph);
  CHECK(t.ops() == 6);
}

TEST_CASE("equal expressions give one node") {
  const Traced t;
  const Real x = t.x[0];
  const Real y = t.x[1];
  CHECK(t.same(x + y, y + x));
  CHECK(t.same(x - -y, x + y));
  CHECK(t.same(x * y, -y * -x));
  const Real difference = x - y;
  CHECK(t.same(difference, -(y - x)));
  CHECK(t.same(-2 * x, x * -2));
  CHECK(t.same(-2 * x, -(2 * x)));
  CHECK(t.same(exp(x + y), exp(y + x)));
  CHECK(t.same(sin(x - y), -sin(y - x)));
  CHECK(t.same(where(x < y, x, 2), where(y > x, x, 2)));
  CHECK(t.same(sg::to_reals(t.input)[1], y));
  CHECK(t.ops() == 8);
  CHECK_FALSE(t.same(x / y, y / x));
  CHECK_FALSE(t.same(x * y, x * t.x[2]));
}

TEST_CASE("a gradient reaches the value that a Real was made from") {
  const Traced t;
  const Output between = (t.x[0] - t.x[1]).output(t.graph);
  const Output y = exp(-Real(between)).output(t.graph);
  CHECK(t.run(sg::gradients(y, {between})[0], {1, 1, 0}) == Doubles{-1});
}

TEST_CASE("nodes of Reals carry the user's line") {
  const Traced t;
  const auto line_of = [&](const Real& value) {
    const sg::Location location = value.output(t.graph).node().location();
    return fmt::format("{}:{}:", location.file, location.line);
  };
  Real x = t.x[0];
  CHECK(line_of(x * t.x[1]) == this_line());
  CHECK(line_of(2 / x) == this_line());
  CHECK(line_of(x += 4) == this_line());
  CHECK(line_of(hypot(x, 3)) == this_line());
  CHECK(line_of(max(x, 3)) == this_line());
  CHECK(line_of(where(x < 1, 2, x)) == this_line());
  CHECK(line_of(std::accumulate(t.x.begin(), t.x.end(), exp(x))) == this_line());
}

TEST_CASE("a branch on a value is an error that names the line and says what to write") {
  const Traced t;
  const Real x = t.x[0];
  CHECK_ERROR(x < 0 ? 1 : 2, InvalidArgument, this_line(), "where(condition, a, b)");
  CHECK_ERROR(x < 0 ? 1 : 2, InvalidArgument, this_line());
  CHECK_ERROR(!isnan(x) && x > 1 ? 1 : 2, InvalidArgument, this_line(), "where");
  CHECK_ERROR(std::max(x + 1, t.x[1]), InvalidArgument, this_line(), "max(a, b) without std::");
  CHECK_ERROR(static_cast<int>(floor(x)), InvalidArgument, this_line(), "converted to a C++ number");
}

TEST_CASE("a Real of another graph is an error") {
  const Traced t;
  const Traced other;
  const Real stranger = other.x[0];
  CHECK_ERROR(t.x[0] + stranger, InvalidArgument, this_line(), "another graph");
  CHECK_ERROR(t.x[0] * -stranger, InvalidArgument, this_line(), "another graph");
  CHECK_ERROR(atan2(t.x[0], stranger), InvalidArgument, this_line(), "another graph");
  CHECK_ERROR(t.x[0] < stranger, InvalidArgument, this_line(), "another graph");
  CHECK_ERROR(where(t.x[0] < 1, stranger, 0), InvalidArgument, this_line(), "another graph");
  CHECK_ERROR(stranger.output(t.graph), InvalidArgument, this_line(), "another graph");
  CHECK_ERROR((stranger < 1).output(t.graph), InvalidArgument, this_line(), "another graph");
  CHECK_ERROR(sg::from_reals(t.graph, {1, stranger}), InvalidArgument, this_line(), "another graph");
}

TEST_CASE("only float64 scalars and vectors become Reals") {
  sg::Graph graph;
  CHECK_ERROR(Real(graph.constant(1.0F)), InvalidArgument, this_line(), "cast<double>");
  CHECK_ERROR(Real(graph.constant({1.0, 2.0})), InvalidArgument, this_line(), "to_reals");
  CHECK_ERROR(Real(Output()), InvalidArgument, this_line(), "empty");
  CHECK_ERROR(sg::to_reals(graph.constant({1, 2})), InvalidArgument, this_line(), "cast<double>");
  CHECK_ERROR(sg::to_reals(graph.constant({{1.0}, {2.0}})), InvalidArgument, this_line(), "flatten");
  CHECK_ERROR(sg::to_reals(graph.placeholder<double>("x", {sg::any})), InvalidArgument, this_line(), "known length");
  CHECK(static_cast<double>(sg::to_reals({0.1, 0.2})[1]) == 0.2);
  CHECK(sg::to_reals(sg::from_reals(graph, {})).empty());
}

TEST_CASE("Reals print") {
  const Traced t;
  std::ostringstream stream;
  stream << std::setprecision(3) << Real(1) / 3 << ' ' << -exp(t.x[0]);
  CHECK(stream.str() == "0.333 -Exp:0");
  CHECK(fmt::format("{} {:.2f} {:.2f}", Real(0.5), Real(2), exp(t.x[0])) == "0.5 2.00 Exp:0");
}

TEST_CASE("what a body has built is built again outside it") {
  const Traced t;
  const auto shared = [&] { return -(exp(t.x[0]) * 2 - sg::to_reals(t.input)[1]) + sin(t.x[2]); };
  const auto branch = [&] { return Outputs{(-shared()).output(t.graph)}; };
  const auto step = [&](const Outputs& carry) { return Outputs{(Real(carry[0]) + shared()).output(t.graph)}; };
  const Output zero = Real(0).output(t.graph);
  const Outputs results = {
      sg::cond((t.x[0] > 0).output(t.graph), branch, branch)[0],
      sg::recompute([&](const Outputs&) { return branch(); }, {t.input})[0],
      sg::while_loop([&](const Outputs& carry) { return (Real(carry[0]) < 5).output(t.graph); }, step, {zero})[0],
      sg::scan([&](const Outputs& carry, const Outputs&) { return sg::ScanResult{step(carry), {}}; }, {zero}, {t.input})
          .carry[0],
      shared().output(t.graph)};
  const Output all = sg::stack(results);
  CHECK(t.run(all, {0, 4, 0}) == Doubles{-2, -2, 6, 6, 2});
  CHECK(t.run(sg::gradients(all, {t.input})[0], {0, 4, 0}) == Doubles{-10, 5, 5});
}

TEST_CASE("Reals work in the function of vmap") {
  const Traced t(2);
  const Output rows = t.input.graph().constant({{1.0, 2.0}, {4.0, 3.0}});
  const auto function = [&](const Outputs& row) {
    const std::vector<Real> r = sg::to_reals(row[0]);
    return Outputs{sg::from_reals(t.graph, {max(r[0], r[1]) * (t.x[0] * t.x[1]), 7})};
  };
  const Output y = sg::vmap(function, {rows})[0] + sg::vmap(function, {rows})[0] + (t.x[0] * t.x[1]).output(t.graph);
  CHECK(t.run(y, {2, 5}) == Doubles{50, 24, 90, 24});
  CHECK(t.run(sg::gradients(y, {t.input})[0], {2, 5}) == Doubles{80, 32});
}

TEST_CASE("a Real that leaves its body is an error") {
  const Traced t;
  Real escaped;
  const auto branch = [&] { return Outputs{(escaped = t.x[0] * t.x[1]).output(t.graph)}; };
  sg::cond((t.x[0] > 0).output(t.graph), branch, branch);
  CHECK_ERROR(escaped + 1, InvalidArgument, this_line(), "belongs to a body");
}

TEST_CASE("a graph lives as long as its Reals, and no longer") {
  auto marker = std::make_shared<std::byte>();
  const std::weak_ptr<std::byte> watch = marker;
  Real kept;
  {
    Traced t;
    t.graph.constant(sg::detail::TensorAccess::adopt(sg::DType::uint8, {}, std::move(marker)));
    kept = t.x[0] * t.x[1] + 2;
  }
  CHECK_FALSE(watch.expired());
  kept = 0;
  CHECK(watch.expired());
}

TEST_CASE("threads trace their own graphs at once") {
  std::vector<Doubles> results(3);
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 3; ++i) {
      threads.emplace_back([&results, i] {
        const Traced t(1);
        Real sum;
        for (int k = 0; k < 200; ++k) sum += t.x[0] * (i + 2);
        results[i] = t.run(sum.output(t.graph), {1});
      });
    }
  }
  CHECK(results == std::vector<Doubles>{{400}, {600}, {800}});
}

TEST_CASE("a long vector goes through Reals and back") {
  const Traced t(100'000);
  Doubles point(t.x.size());
  std::iota(point.begin(), point.end(), 0);
  const Output reversed = sg::from_reals(t.graph, {t.x.rbegin(), t.x.rend()});
  const bool is_reversed = t.run(reversed, point) == Doubles(point.rbegin(), point.rend());
  CHECK(is_reversed);
}

}  // namespace real_tests
