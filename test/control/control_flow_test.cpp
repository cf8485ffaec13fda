#include "fixture.hpp"

namespace symgrad::test {
namespace {

Output power_by_loop(const Output& x, const Output& n, WhileOptions options = {}) {
  const auto step = [&](X c) { return Outputs{c[0] + 1, c[1] * x}; };
  return while_loop([&](X c) { return c[0] < n; }, step, {0, ones_like(x)}, options)[1];
}

TEST_CASE_METHOD(Program, "a loop has derivatives of every order, for any number of steps") {
  const Output x = scalar("x");
  const Output n = graph.placeholder<int>("n", {});
  Outputs orders = {power_by_loop(x, n)};
  while (orders.size() < 4) orders.push_back(slope(orders.back(), x));
  check(stack(orders), {1, 0, 0, 0}, {{x, 2}, {n, 0}});
  check(stack(orders), {2, 1, 0, 0}, {{x, 2}, {n, 1}});
  Callable run = start().prepare({x, n}, {stack(orders)});
  check_close(run(2, 5)[0], {32, 80, 160, 240});
  check_close(run(3, 2)[0], {9, 6, 2, 0});
  check_close(run(1, 1000)[0], {1, 1000, 999'000, 997'002'000});
}

TEST_CASE_METHOD(Program, "a loop on a few numbers gives the bits that it gives without passes") {
  const Shape shape = GENERATE(Shape(), Shape{1}, Shape{2, 3}, Shape{16}, Shape{17});
  const Output x = graph.placeholder<float>("x", shape);
  const Output ts = graph.placeholder<float>("ts", {any});
  const auto step = [&](X c, X t) {
    const Output next = where(c[0] > t[0], sin(c[0]), c[1] + t[0]);
    return ScanResult{{next, c[0], c[2] + 1}, {next > 0, c[2], x}};
  };
  const ScanResult result = scan(step, {x, -x, 0}, {ts});
  Outputs all = result.carry;
  all.insert(all.end(), result.ys.begin(), result.ys.end());
  all.push_back(slope(result.carry[0], x));
  std::mt19937 random(1);
  for (const int steps : {0, 1, 6}) {
    const std::vector<Feed> feeds = {{x, random_tensor(random, DType::float32, shape)},
                                     {ts, random_tensor(random, DType::float32, {steps})}};
    const std::vector<Tensor> plain = start(false).run(feeds, all);
    CHECK(std::ranges::equal(start().run(feeds, all), plain, {}, doubles, doubles));
  }
}

TEST_CASE_METHOD(Program, "the number of steps may depend on the data") {
  const Output a = scalar("a");
  const Output root = while_loop([&](X c) { return abs(square(c[0]) - a) > 1e-14; },
                                 [&](X c) { return Outputs{(c[0] + a / c[0]) / 2}; }, {a})[0];
  check(stack({root, slope(root, a)}), {3, 1.0 / 6}, {{a, 9}});
}

TEST_CASE_METHOD(Program, "each function of a loop or a branch is called once, and may make variables") {
  int calls = 0;
  const auto weight = [&] { return graph.variable<double>(fmt::format("w{}", calls++), {}, init::normal(1)); };
  const auto step = [&](X c) {
    return cond(c[0] >= 0, [&] { return Outputs{c[0] + abs(weight()) + 1}; }, [&] { return Outputs{weight()}; });
  };
  const Output y = while_loop([&](X c) { return c[0] < 0.5 + 0 * weight(); }, step, {0.0 * variable("v", {1}, {})})[0];
  CHECK(calls == 3);
  Session session = start();
  const std::vector<Tensor> out = session.run({}, {y, graph.output("w1")});
  CHECK(out[0].item<double>() == std::abs(out[1].item<double>()) + 1);
  CHECK_NOTHROW(import_graph_def(to_graph_def(graph)));
}

TEST_CASE_METHOD(Program, "the branch not taken does not run, even where its shapes are wrong") {
  const Output x = vector("x");
  const Output i = graph.placeholder<std::int64_t>("i", {});
  const auto nothing = [&] { return Outputs{graph.constant(-1.0)}; };
  const Output picked = cond(i < dim(x, 0), [&] { return Outputs{square(gather(x, i))}; }, nothing)[0];
  check(picked, {25}, {{x, {4.0, 5.0}}, {i, 1}});
  check(picked, {-1}, {{x, {4.0, 5.0}}, {i, 7}});
  check(slope(picked, x), {0, 10}, {{x, {4.0, 5.0}}, {i, 1}});
  check(slope(picked, x), {0, 0}, {{x, {4.0, 5.0}}, {i, 7}});

  const Output top =
      cond(dim(x, 0) > 0, [&] { return Outputs{x - gather(x, argmax(x, 0))}; }, [&] { return Outputs{x}; })[0];
  check(top, {-1, 0}, {{x, {4.0, 5.0}}});
  check(top, {}, {{x, Doubles()}});
}

TEST_CASE_METHOD(Program, "the extents of a branch's results may depend on the branch and on the data") {
  const Output x = vector("x");
  const Output p = graph.placeholder<bool>("p", {});
  const Outputs y =
      cond(p, [&] { return Outputs{unique(x).values, x}; }, [&] { return Outputs{concat({x, x}, 0), -x}; });
  Callable run = start().prepare({x, p}, {y[0], slope(square(y[0]), x)});
  check_close(run(Doubles{1, 1, 3}, true)[0], {1, 3});
  check_close(run(Doubles{1, 2, 3}, true)[1], {2, 4, 6});
  check_close(run(Doubles{1, 2}, false)[0], {1, 2, 1, 2});
  check_close(run(Doubles{1, 2}, false)[1], {4, 8});
  check(y[1], {-1, -2}, {{x, {1.0, 2.0}}, {p, false}});
}

TEST_CASE_METHOD(Program, "the gradient of a table stays sparse through loops and branches") {
  const Variable table = variable("table", {1, 2, 3, 4}, {4, 1});
  const Output p = graph.placeholder<bool>("p", {});
  const Output zero = graph.constant(Tensor::from<double>({0}, {1}));
  const Output looped =
      while_loop([](X c) { return c[0] < 3; },
                 [&](X c) { return Outputs{c[0] + 2, c[1] + square(gather(table, c[0]))}; }, {0, zero})[1];
  const Output y = cond(p, [&] { return Outputs{looped + gather(table, 2)}; }, [&] { return Outputs{zero}; })[0];
  const Gradient gradient = gradients(y, {table})[0];
  REQUIRE(gradient.is_sparse());
  check(gradient, {2, 0, 7, 0}, {{p, true}});
  check(gradient, {0, 0, 0, 0}, {{p, false}});
}

TEST_CASE_METHOD(Program, "random ops differ from step to step and run to run, and repeat in the backward pass") {
  const Variable x = variable("x", Doubles(200, 1), {200});
  const auto step = [&](X c) {
    const auto noisy = [&] { return Outputs{c[1] + dropout(x, 0.5) / 2}; };
    return Outputs{c[0] + 1, cond(c[0] >= 0, noisy, [&] { return Outputs{c[1]}; })[0]};
  };
  const Output kept = while_loop([](X c) { return c[0] < 8; }, step, {0, zeros_like(x)})[1];
  for (const bool optimize : {true, false}) {
    Callable run = start(optimize).prepare({}, {kept, slope(kept, x)});
    const std::vector<Tensor> first = run();
    const Doubles counts = doubles(first[0]);
    CHECK(counts == doubles(first[1]));
    CHECK(std::ranges::count_if(counts, [](double count) { return count > 0 && count < 8; }) > 180);
    CHECK(counts != doubles(run()[0]));
  }
}

TEST_CASE_METHOD(Program, "a recomputed block repeats its dropout mask") {
  const Variable x = variable("x", Doubles(1000, 1), {1000});
  const Output y = recompute([](X in) { return Outputs{dropout(in[0], 0.5)}; }, {x})[0];
  for (const bool optimize : {true, false}) {
    const std::vector<Tensor> out = start(optimize).run({}, {y, slope(y, x)});
    CHECK(doubles(out[0]) == doubles(out[1]));
    CHECK(std::abs(std::ranges::count(doubles(out[0]), 2.0) - 500) < 80);
  }
}

TEST_CASE_METHOD(Program, "recomputing keeps the gradients, and needs less memory") {
  const Output x = graph.placeholder<float>("x", {any, 16});
  std::vector<Variable> weights;
  while (weights.size() < 16)
    weights.push_back(graph.variable<float>(fmt::format("w{}", weights.size()), {16, 16}, init::glorot_uniform()));
  std::mt19937 random(1);
  const Tensor batch = random_tensor(random, DType::float32, {8192, 16});
  const auto step = [&](bool recomputes) {
    Output h = x;
    for (std::size_t first = 0; first < weights.size(); first += 4) {
      const auto block = [&](Outputs in) {
        for (std::size_t i = first; i < first + 4; ++i) in[0] = tanh(matmul(in[0], weights[i]));
        return in;
      };
      h = (recomputes ? recompute(block, {h}) : block({h}))[0];
    }
    const Profiler profiler;
    const Tensor all = start(false).run({{x, batch}}, {stack(gradients(reduce_mean(square(h)), weights))})[0];
    return std::pair(all, profiler.profile().peak_bytes);
  };
  const auto [plain, plain_bytes] = step(false);
  const auto [thrifty, thrifty_bytes] = step(true);
  check_close(thrifty, doubles(plain), 1e-6);
  CHECK(2 * thrifty_bytes < plain_bytes);
}

TEST_CASE_METHOD(Program, "a bound turns a runaway loop into an error that changes nothing") {
  const Variable v = variable("v", {2}, {});
  const Output n = graph.placeholder<int>("n", {});
  const Operation store = assign(v, power_by_loop(v, n, {.max_iterations = 3}));
  Session session = start();
  CHECK_ERROR(session.run({{n, 4}}, {}, {store}), InvalidArgument, "control_flow_test.cpp:", "max_iterations, 3");
  check_close(session.read(v), {2});
  session.run({{n, 3}}, {}, {store});
  check_close(session.read(v), {8});
}

TEST_CASE_METHOD(Program, "mistakes in a loop or a branch are refused with the user's line") {
  const Variable v = variable("v", {1, 2}, {2});
  const Output p = graph.placeholder<bool>("p", {});
  const auto same = [&] { return Outputs{v}; };
  const auto always = [&](X) { return p; };
  const auto narrow = [&] { return Outputs{cast<float>(v)}; };
  const auto longer = [&] { return Outputs{concat({v, v}, 0)}; };
  const auto writes = [&] { return Outputs{assign(v, v + 1)}; };
  const auto as_step = [](const auto& branch) { return [branch](X) { return branch(); }; };
  CHECK_ERROR(cond(p, same, narrow), InvalidArgument, this_line(), "float64[2] and float32[2]");
  CHECK_ERROR(cond(p, same, longer), InvalidArgument, this_line(), "[2] and [4]");
  CHECK_ERROR(cond(p, same, [] { return Outputs(); }), InvalidArgument, this_line(), "1 and 0");
  CHECK_ERROR(cond(v > 0, same, same), InvalidArgument, this_line(), "bool scalar");
  CHECK_ERROR(while_loop(always, as_step(longer), {v}), InvalidArgument, this_line(), "float64[2] to float64[4]");
  CHECK_ERROR(while_loop(always, as_step(narrow), {v}), InvalidArgument, this_line(), "carry 0");
  CHECK_ERROR(while_loop(always, as_step(same), {v, v}), InvalidArgument, this_line(), "2 carries");
  CHECK_ERROR(while_loop([](X c) { return c[0]; }, as_step(same), {v}), InvalidArgument, this_line(), "bool scalar");
  CHECK_ERROR(cond(p, same, writes), InvalidArgument, "control_flow_test.cpp:", "cannot be written inside");
  CHECK_ERROR(while_loop(always, as_step(writes), {v}), InvalidArgument, "cannot be written inside");
  CHECK_ERROR(recompute(as_step(writes), {v}), InvalidArgument, "cannot be written inside");

  Output leaked;
  cond(p, [&] { return Outputs{leaked = v * 2}; }, same);
  CHECK_ERROR(leaked + 1, InvalidArgument, this_line(), "belongs to a body");
  CHECK_ERROR(start().run({}, {leaked}), InvalidArgument, "belongs to a body");
  while_loop(always, [&](X c) { return Outputs{leaked = c[0] * 2}; }, {v});
  CHECK_ERROR(leaked + 1, InvalidArgument, this_line(), "belongs to a body");
  check(cond(p, same, [&] { return Outputs{-v}; })[0], {-1, -2}, {{p, false}});
}

TEST_CASE_METHOD(Program, "a carry whose extents change at the run is refused") {
  const Output x = vector("x");
  const auto doubled = [](X c) { return Outputs{concat({c[0], c[0]}, 0)}; };
  const Output grown = while_loop([](X c) { return dim(c[0], 0) < 9; }, doubled, {x})[0];
  const auto distinct = [](X c) { return Outputs{unique(c[0] * 0).values}; };
  const Output shrunk = while_loop([](X c) { return reduce_sum(c[0]) > 0; }, distinct, {x})[0];
  CHECK_ERROR(start().run({{x, {1.0, 2.0}}}, {grown}), InvalidArgument, "control_flow_test.cpp:", "[2] and [4]");
  CHECK_ERROR(start().run({{x, {1.0, 2.0}}}, {shrunk}), InvalidArgument, "control_flow_test.cpp:", "[2] to [1]");
}

TEST_CASE_METHOD(Program, "bodies nest up to their limit") {
  const Output x = scalar("x");
  const std::function<Outputs(int)> nest = [&](int depth) {
    if (depth == 0) return Outputs{square(x)};
    return cond(x < 0, [&] { return Outputs{x}; }, [&] { return nest(depth - 1); });
  };
  check(slope(nest(64)[0], x), {6}, {{x, 3}});
  CHECK_ERROR(nest(65), ResourceExhausted, "64 nested bodies");
}

}  // namespace
}  // namespace symgrad::test
