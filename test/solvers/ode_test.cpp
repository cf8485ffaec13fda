#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

struct Ode : Evaluation {
  Ode() { dtype = DType::float64; }

  Output number(double x) { return value({x}, {}); }

  /// Compares the values, and the derivatives of two orders, in a forward and a backward pass.
  void check_like(const Output& solved, const Output& exact, const Outputs& xs, double tolerance = 1e-7) {
    Outputs fetches;
    for (const Output& y : {solved, exact}) {
      Outputs ones;
      for (const Output& x : xs) ones.push_back(ones_like(x));
      fetches.insert(fetches.end(), {y, jvp(y, xs, ones)});
      Outputs sums;
      for (const Gradient& first : gradients(y, xs)) sums.push_back(reduce_sum(fetches.emplace_back(first)));
      for (const Gradient& second : gradients(add_n(sums), xs)) fetches.push_back(second);
    }
    Session session(graph);
    session.initialize_variables();
    const auto out = session.run({}, fetches);
    for (std::size_t i = 0; i < out.size() / 2; ++i) {
      INFO("fetch " << i);
      check_close(out[i], doubles(out[i + out.size() / 2]), tolerance, tolerance);
    }
  }
};

TEST_CASE_METHOD(Ode, "solve_ode has derivatives for the start, the times and the parameters") {
  dtype = GENERATE(DType::float32, DType::float64);
  const Output k = number(0.7);
  const Output start = number(2);
  const Output times = value({0.5, 0.5, 1, 3, 3, 3.01});
  int calls = 0;
  const auto wave = [&](const Output& t, const Output& y) {
    ++calls;
    return k * cos(t) * y;
  };
  const Output y = solve_ode(wave, start, times);
  CHECK(calls == 1);
  check_like(y, start * exp(k * (sin(times) - sin(gather(times, 0)))), {k, start, times},
             dtype == DType::float32 ? 5e-5 : 3e-7);
  check_close(run(y, false), run(y), tolerance());
}

TEST_CASE_METHOD(Ode, "derivatives are accurate where the solution stands still") {
  const Output times = value({0, 3, 10});
  const Output zero = number(0);
  const Output k = number(1.5);
  SECTION("at an equilibrium") {
    const Output y = solve_ode([&](const Output&, const Output& x) { return -k * x; }, zero, times);
    check_like(y, zero * exp(-k * times), {zero, k});
  }
  SECTION("for a parameter of 0") {
    const Output y = solve_ode([&](const Output& t, const Output& x) { return zero * cos(9 * t) * x; }, k, times);
    check_like(y, k * exp(zero * sin(9 * times) / 9), {zero, k});
  }
  SECTION("beside a far larger element") {
    const Output start = value({1e8, 1});
    const auto second_only = [&](const Output& t, const Output& x) { return zero * cos(9 * t) * x * value({0, 1}); };
    check_like(slice(solve_ode(second_only, start, times), {Slice{}, 1}), exp(zero * sin(9 * times) / 9), {zero});
  }
  SECTION("in one of many elements") {
    const Output start = value(Doubles(500, 0));
    const Output rates = concat({expand_dims(k, 0), value(Doubles(499, 0))}, 0);
    const Output y = solve_ode([&](const Output&, const Output& x) { return -rates * x; }, start, times);
    check_like(y, start * exp(-rates * expand_dims(times, 1)), {start}, 1e-6);
  }
  SECTION("where the first derivatives stand still too") {
    const Output y = solve_ode([&](const Output& t, const Output& x) { return cos(9 * t) * x * x; }, zero, times);
    check_like(y, zero / (1 - zero * sin(9 * times) / 9), {zero});
  }
}

TEST_CASE_METHOD(Ode, "a trial step that is NaN spoils no derivative") {
  // Long steps overshoot below 0, and a product would spread their NaN.
  const Output k = value({4}, {1, 1});
  const Output start = value({1}, {1, 1});
  const Output times = value({0, 1, 1000});
  const auto decay = [&](const Output&, const Output& y) { return -matmul(square(sqrt(y)), k); };
  const Output y = solve_ode(decay, start, slice(times, {Slice{0, 2}}) * 20);
  check_like(y, start * exp(-k * reshape(value({0, 20}), {2, 1, 1})), {k, start});
  const auto drain = [&](const Output&, const Output& x) { return -matmul(pow(x, 1.5), k * 1000); };
  check_like(solve_ode(drain, start, times), 1 / square(rsqrt(start) + 500 * k * reshape(times, {3, 1, 1})),
             {k, start});
}

TEST_CASE_METHOD(Ode, "solve_ode takes matrices and unknown extents") {
  const Output start = graph.placeholder<double>("start", {any, 2});
  const Output times = graph.placeholder<double>("times", {any});
  const Output rate = graph.placeholder<double>("rate", {});
  const Output turn = graph.constant(Tensor::from<double>({0, 1, -1, 0}, {2, 2}));
  const Output y = solve_ode([&](const Output&, const Output& x) { return matmul(x, rate * turn); }, start, times);
  const Output angles = reshape(rate * (times - gather(times, 0)), {-1, 1, 1});
  const Output exact = cos(angles) * start + sin(angles) * matmul(start, turn);
  Outputs fetches;
  for (const Output& each : {y, exact}) {
    const Output loss = reduce_sum(exp(each));
    fetches.insert(fetches.end(),
                   {each, slope(loss, start), slope(loss, times), jacobian(each, rate), hessian(loss, rate)});
  }
  Session session(graph);
  std::mt19937 random(3);
  for (const auto& [rows, at] : {std::pair(3, Doubles{0, 1, 2.5}), {30, {1, 2}}, {1, {4}}, {0, {0, 1}}}) {
    const auto out = session.run({{start, random_tensor(random, dtype, {rows, 2})}, {times, at}, {rate, 1.3}}, fetches);
    CHECK(out[0].shape() == Shape{at.size(), rows, 2});
    for (std::size_t i = 0; i < 5; ++i) check_close(out[i], doubles(out[i + 5]), 3e-7, 3e-7);
  }
}

TEST_CASE_METHOD(Ode, "solve_ode works inside bodies, and with a branch or a root in its slope") {
  const Output k = number(0.7);
  const Output start = number(2);
  const auto advance = [&](const Outputs& c) {
    return Outputs{gather(solve_ode([&](const Output&, const Output& y) { return -k * y; }, c[0], {0.0, 1.0}), 1)};
  };
  const auto scan_step = [&](const Outputs& c, const Outputs&) { return ScanResult{advance(c)}; };
  const Output exact = start * exp(-2 * k);
  SECTION("scan") { check_like(scan(scan_step, {start}, {value({0, 0})}).carry[0], exact, {k, start}); }
  SECTION("while_loop") {
    check_like(while_loop([](const Outputs& c) { return c[0] > 0.6; }, advance, {start})[0], exact, {k, start});
  }
  SECTION("cond") {
    const auto twice = [&] { return advance(advance({start})); };
    check_like(cond(k > 0, twice, [&] { return Outputs{start}; })[0], exact, {k, start});
  }
  SECTION("a slope that jumps") {
    const auto stops = [&](const Output& t, const Output& y) { return where(t < 2, -k * y, 0); };
    check_like(gather(solve_ode(stops, start, {0, 5}), 1), exact, {k, start}, 2e-6);
  }
  SECTION("a slope that is a root") {
    const auto implied = [&](const Output&, const Output& y) {
      return find_root([&](const Output& rate) { return sinh(rate) + sinh(k * y); }, y);
    };
    check_like(gather(solve_ode(implied, start, {0, 2}), 1), exact, {k, start});
  }
}

TEST_CASE_METHOD(Ode, "an infinite derivative does not stop the others") {
  const Output k = number(0.7);
  const Output start = value({0, 1});
  const Output y = solve_ode([&](const Output&, const Output& x) { return k * sqrt(x); }, start, {0, 2});
  check_close(run(slope(slice(y, {1, 1}), k)), {2 * 1.7}, 1e-7);
}

TEST_CASE_METHOD(Ode, "a slope may hold an op whose rule is only in a registry") {
  static const OpDef twice = {
      .name = "Twice", .signature = "x: T -> y: T", .infer = same_as_input, .expand = [](const Node& node) {
        return Outputs{2 * node.inputs()[0]};
      }};
  GradientRegistry registry = standard_gradients();
  registry.add("Twice", [](GradientContext& c) { c.set(0, 2 * c.grad(0)); });
  const Output start = number(1);
  const Output y = solve_ode([](const Output&, const Output& x) { return apply_op(twice, {x})[0]; }, start, {0, 1});
  check_close(run(gradients(y, {start}, {.registry = &registry})[0]), {1 + std::exp(2)}, 1e-7);
}

TEST_CASE_METHOD(Ode, "steps that end on a time do not count towards max_steps") {
  const Output times = range(number(0), 2000) / 1000;
  const auto decay = [](const Output&, const Output& y) { return -y; };
  check_close(run(solve_ode(decay, 1, times, {.max_steps = 20})), run(exp(-times)), 1e-10);
}

TEST_CASE_METHOD(Ode, "an equation that cannot be solved names the cause and the line") {
  dtype = GENERATE(DType::float32, DType::float64);
  const Output one = number(1);
  const auto stiff = [](const Output& t, const Output& y) { return -1e6 * (y - cos(t)); };
  const auto squared = [](const Output&, const Output& y) { return y * y; };
  const auto undefined = [](const Output&, const Output& y) { return log(-y); };
  const auto growth = [](const Output&, const Output& y) { return y; };
  const OdeOptions few = {.max_steps = 1000};
  CHECK_ERROR(run(solve_ode(stiff, one, {0, 1}, few)), InvalidArgument, this_line(), "max_steps, 1000", "stiff");
  CHECK_ERROR(run(slope(solve_ode(stiff, one, {0, 1}, few), one)), InvalidArgument, this_line(), "max_steps");
  CHECK_ERROR(run(solve_ode(squared, one, {0, 2})), InvalidArgument, this_line(), "blows up");
  CHECK_ERROR(run(slope(solve_ode(squared, one, {0, 2}), one)), InvalidArgument, this_line(), "blows up");
  CHECK_ERROR(run(solve_ode(growth, one, {0, 1000})), InvalidArgument, this_line(), "blow");
  CHECK_ERROR(run(solve_ode(undefined, one, {0, 2})), InvalidArgument, this_line(), "NaN");
  CHECK_ERROR(run(solve_ode(growth, one / 0, {0, 2})), InvalidArgument, this_line(), "start must be finite");
  CHECK_ERROR(run(solve_ode(growth, one, {0, 2, 1})), InvalidArgument, this_line(), "ascending");
  CHECK_ERROR(run(slope(solve_ode(growth, one, value({1, 0})), one)), InvalidArgument, this_line(), "ascending");
  CHECK_ERROR(run(solve_ode(growth, one, {0.0, inf})), InvalidArgument, this_line(), "times must be finite");
}

TEST_CASE_METHOD(Ode, "bad arguments of solve_ode are refused") {
  const Output y = value({1, 2});
  const auto same = [](const Output&, const Output& x) { return x; };
  const auto time = [](const Output& t, const Output&) { return t; };
  CHECK_ERROR(solve_ode(time, y, y), InvalidArgument, this_line(), "shape of start", "float64[2]", "float64[]");
  CHECK_ERROR(solve_ode({}, y, y), InvalidArgument, this_line(), "empty");
  CHECK_ERROR(solve_ode(same, cast<int>(y), y), InvalidArgument, this_line(), "start must be a float");
  CHECK_ERROR(solve_ode(same, y, 1.0), InvalidArgument, this_line(), "vector of floats");
  CHECK_ERROR(solve_ode(same, y, value({})), InvalidArgument, this_line(), "at least the time of start");
  CHECK_ERROR(solve_ode(same, y, y, {.relative_tolerance = -1}), InvalidArgument, this_line(), "relative_tolerance");
  CHECK_ERROR(solve_ode(same, y, y, {.absolute_tolerance = inf}), InvalidArgument, this_line(), "absolute_tolerance");
  CHECK_ERROR(solve_ode(same, y, y, {0, 0}), InvalidArgument, this_line(), "both be 0");
  CHECK_ERROR(solve_ode(same, y, y, {.max_steps = 0}), InvalidArgument, this_line(), "max_steps");
  const Output times = graph.placeholder<double>("times", {any});
  const auto [solved, line] = std::pair(solve_ode(same, 1, times), this_line());
  CHECK_ERROR(Session(graph).run({{times, Doubles()}}, {solved}), InvalidArgument, line, "at least the time of start");
}

}  // namespace
}  // namespace symgrad::test
