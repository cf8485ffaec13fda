#include "ordering.hpp"
#include "support/row_loop.hpp"
#include "support/sparse_comparison.hpp"

namespace symgrad::test {
namespace {

// The expected values are those of NumPy's interp.
TEST_CASE_METHOD(Evaluation, "interp agrees with NumPy at knots, ends, jumps, infinities and NaN") {
  dtype = GENERATE(DType::float32, DType::float64);
  constexpr double nan = no_number;
  struct Case {
    Doubles x, xs, ys, expected;
  };
  const Case cases[] = {
      {{-inf, -1, 0, 0.5, 1, 2, 3, 9, inf, nan}, {0, 1, 3}, {4, 6, 2}, {4, 4, 4, 5, 6, 4, 2, 2, 2, nan}},
      {{-1, 0, 0.5, 1, 1.5, 2, 3, nan}, {0, 0, 1, 1, 2, 2}, {9, 1, 2, 4, 6, 7}, {9, 1, 1.5, 4, 5, 7, 7, nan}},
      {{0, 1, 2, inf, nan}, {1}, {5}, {5, 5, 5, 5, 5}},
      {{0, 1, 2}, {1, 1}, {5, 6}, {5, 6, 6}},
      {{0, 0.5, 1, 1.5, 2, 2.5, 3}, {0, 1, 2, 3}, {1, inf, inf, 1}, {1, inf, inf, inf, inf, inf, 1}},
      {{-1, 0, 0.5, 1, 2}, {0, 1}, {-inf, inf}, {-inf, -inf, nan, inf, inf}},
      {{0, 0.5, 1, 1.5, 2}, {0, 1, 2}, {1, nan, 3}, {1, nan, nan, nan, 3}},
      {{-inf, -5, 0, 5, inf}, {-inf, 0, inf}, {1, 2, 3}, {1, 2, 2, 2, 3}},
      {{-inf, 0, inf}, {-inf, inf}, {1, 2}, {1, nan, 2}},
      {{-inf, 0, inf, nan}, {-inf, inf}, {1, 1}, {1, 1, 1, nan}},
  };
  for (const Case& each : cases) {
    CAPTURE(spelled(each.xs), spelled(each.ys));
    const Output x = value(each.x);
    const Output xs = value(each.xs);
    const Output ys = value(each.ys);
    for (const Doubles& got : in_every_way(interp(x, xs, ys))) CHECK(spelled(got) == spelled(each.expected));
    const auto of_scalar = [&](const Outputs& row) { return Outputs{interp(row[0], xs, ys)}; };
    CHECK(spelled(run(by_loop(of_scalar, {x})[0])) == spelled(each.expected));
  }
}

TEST_CASE_METHOD(Evaluation, "interp is exact at knots that no arithmetic would hit") {
  std::mt19937 random(3);
  const Output xs = sort(graph.variable("xs", random_tensor(random, dtype, {500})));
  const Output ys = graph.variable("ys", random_tensor(random, dtype, {500}, -1e6, 1e6));
  CHECK(run(interp(reshape(xs, {5, 10, 10}), xs, ys)) == run(ys));
}

TEST_CASE_METHOD(Evaluation, "interp has finite gradients at knots, at jumps and beyond the ends") {
  const bool keep_zeros = GENERATE(true, false);
  const Output x = value({-inf, -1, 0, 0.5, 1, 3, 4});
  const Output xs = value({0, 1, 1, 3});
  const Output ys = value({1, 3, 5, 4});
  const std::vector<Gradient> slopes = gradients(interp(x, xs, ys), {x, xs, ys}, {.keep_zeros = keep_zeros});
  check(slopes[0], {0, 0, 2, 2, -0.5, -0.5, 0});
  check(slopes[1], {-3, -1, 0.5, 0.5});
  check(slopes[2], {3.5, 0.5, 1, 2});
  const Output one = value({7});
  check(gradients(interp(x, {2}, one), {one}, {.keep_zeros = keep_zeros})[0], {7});
}

TEST_CASE("interp agrees with finite differences to third order, in a loop too") {
  const auto looked_up = [](const Outputs& in) { return sin(interp(in[0], in[1], in[2])); };
  const auto stepped = [](const Outputs& in) {
    const auto step = [&](const Outputs& carry, const Outputs& row) {
      return ScanResult{.carry = {0.2 * interp(carry[0] + row[0], in[1], in[2])}};
    };
    return scan(step, {in[0][0]}, {in[0]}).carry[0];
  };
  const std::vector<Tensor> point = {Tensor::from<double>({-2, 0.3, 1.2, 1.4, 9, 2.1}, {6}),
                                     Tensor::from<double>({0, 1, 2, 4}, {4}),
                                     Tensor::from<double>({1, -1, 0.5, 2}, {4})};
  for (const bool unknown_extents : {false, true}) {
    CHECK(check_gradient(looked_up, point, {.order = 3, .unknown_extents = unknown_extents}).passed);
    CHECK(check_gradient(stepped, point, {.order = 2, .unknown_extents = unknown_extents}).passed);
  }
}

TEST_CASE_METHOD(Evaluation, "interp drives an ODE") {
  dtype = DType::float64;
  const Output rates = value({0, 2, 0});
  const auto slope_at = [&](const Output& t, const Output&) { return interp(t, {0, 1, 3}, rates); };
  const Output area = solve_ode(slope_at, value({0}, {}), value({0, 3}))[1];
  check_close(run(area), {3}, 1e-6);
  check_close(run(slope(area, rates)), {0.5, 1.5, 1}, 1e-4);
}

TEST_CASE("interp has a diagonal pattern in x, and two knots for each point that is constant") {
  Graph graph;
  const Output v = graph.placeholder<double>("v", {4});
  const Doubles knots = {-1, 0, 0.5, 1};
  const Output of_points = interp(v, knots, {3, 1, 4, 1});
  CHECK(entries_of(sparse_jacobian(of_points, v)) == Entries{{0, 0}, {1, 1}, {2, 2}, {3, 3}});
  const Output of_heights = interp({-0.5, 0.75}, knots, v);
  const SparseMatrix matrix = sparse_jacobian(of_heights, v);
  CHECK(entries_of(matrix) == Entries{{0, 0}, {0, 1}, {1, 2}, {1, 3}});
  check_against(matrix, jacobian(of_heights, v), v);
  const Output of_all = interp(v * v, sort(v), sin(v));
  check_against(sparse_jacobian(of_all, v), jacobian(of_all, v), v, 5);
}

TEST_CASE("interp refuses knots that are missing or do not fit, early or in the run") {
  Graph graph;
  const Output xs = graph.placeholder<float>("xs", {any});
  const Output ys = graph.placeholder<float>("ys", {any});
  const std::vector<float> none;
  CHECK_ERROR(interp(xs, none, none), InvalidArgument, "at least one knot", this_line());
  CHECK_ERROR(interp(xs, {1, 2}, {1, 2, 3}), InvalidArgument, "vectors of one length", this_line());
  CHECK_ERROR(interp(xs, 1, 2), InvalidArgument, "vectors of one length", this_line());
  CHECK_ERROR(interp(cast<int>(xs), {1, 2}, {1, 2}), InvalidArgument, "interp needs floats", "int32", this_line());
  CHECK_ERROR(interp(1, xs, cast<double>(ys)), InvalidArgument, "of one dtype", "float64", this_line());
  const Output y = interp(0.5, xs, ys);
  Session session(graph);
  CHECK_ERROR(session.run({{xs, none}, {ys, none}}, {y}), InvalidArgument, "at least one knot", "interp_test.cpp");
  CHECK_ERROR(session.run({{xs, {0, 1}}, {ys, {0, 1, 2}}}, {y}), InvalidArgument, "differ in length");
  CHECK(session.run({{xs, {0, 1}}, {ys, {0, 4}}}, {y})[0].item<float>() == 2);
}

}  // namespace
}  // namespace symgrad::test
