// Whole tasks that put several of the features together.
#include "fixture.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Program, "a simulation that takes gradients in its steps has the Jacobian of its closed form") {
  const Output start = vector("start");
  const Output stiffness = scalar("stiffness");
  const auto force = [&](const Output& q) { return -slope(stiffness * square(q) / 2, q); };
  const auto leapfrog = [&](X c) {
    const Output p = c[2] + 0.0005 * force(c[1]);
    const Output q = c[1] + 0.001 * p;
    return Outputs{c[0] + 1, q, p + 0.0005 * force(q)};
  };
  const Outputs end = while_loop([](X c) { return c[0] < 1000; }, leapfrog, {0, gather(start, 0), gather(start, 1)});
  const Output state = stack({end[1], end[2]});
  const std::vector<Tensor> got =
      this->start().run({{start, {1.0, 0.0}}, {stiffness, 4}}, {jacobian(state, start), jacobian(state, stiffness)});
  check_close(got[0], {std::cos(2), std::sin(2) / 2, -2 * std::sin(2), std::cos(2)}, 1e-5);
  check_close(got[1], {-std::sin(2) / 4, -(std::sin(2) + 2 * std::cos(2)) / 4}, 0, 1e-6);
}

TEST_CASE_METHOD(Program, "a root that Newton's method finds can be differentiated implicitly") {
  const Output a = vector("a");
  const auto residual = [&](const Output& x) { return x * reduce_sum(square(x)) - a; };
  const auto divided = [](const Output& matrix, const Output& v, bool adjoint) {
    return reshape(solve(matrix, expand_dims(v, 1), {adjoint}), shape_of(v));
  };
  const auto newton = [&](X c) {
    const Output r = residual(c[0]);
    return Outputs{c[0] - divided(jacobian(r, c[0]), r, false)};
  };
  const Output root = while_loop([&](X c) { return norm(residual(c[0])) > 1e-13; }, newton, {a})[0];
  const Output implicit = custom_gradient(root, {a}, [&](GradientContext& c) {
    c.set(0, divided(jacobian(residual(c.output(0)), c.output(0)), c.grad(0), true));
  });
  // The root is a / |a|^(2/3).
  const Output exact = a / pow(norm(a), 2.0 / 3);
  const auto derivatives = [&](const Output& x) { return stack({jacobian(x, a), hessian(sin(x), a)}); };
  const Outputs results = {derivatives(exact), derivatives(implicit), derivatives(root)};
  const std::vector<Tensor> got = start().run({{a, {3.0, 4.0}}}, results);
  check_close(got[1], doubles(got[0]), 1e-10);
  check_close(got[2], doubles(got[0]), 1e-8);
}

TEST_CASE_METHOD(Program, "a recurrent model of any length trains to the same bits on any number of threads") {
  const Output ids = graph.placeholder<std::int64_t>("ids", {any, any});
  const Variable table = graph.variable<float>("table", {50, 32}, init::normal(0.5));
  const Variable w = graph.variable<float>("w", {32, 32}, init::glorot_uniform());
  const auto step = [&](X c) {
    const auto cell = [&](X h) {
      return Outputs{tanh(matmul(dropout(h[0], 0.1), w) + gather(table, gather(ids, c[0])))};
    };
    return Outputs{c[0] + 1, cond(c[0] < 2, [&] { return cell({c[1]}); }, [&] { return recompute(cell, {c[1]}); })[0]};
  };
  const Outputs first = {graph.constant(std::int64_t{0}), fill({dim(ids, 1), 32}, graph.constant(0.0F))};
  const Output loss = reduce_mean(square(while_loop([&](X c) { return c[0] < dim(ids, 0); }, step, first)[1] - 0.5));
  Adam adam({.learning_rate = 0.02});
  const Operation train = adam.minimize(loss);
  const auto losses_on = [&](int threads) {
    Session session(graph, {.threads = threads});
    session.initialize_variables();
    std::mt19937 random(1);
    Doubles losses;
    for (int i = 0; i < 80; ++i) {
      const Tensor batch = random_tensor(random, DType::int64, {1 + i % 5, i % 2 == 0 ? 300 : 1}, 0, 50);
      losses.push_back(session.run({{ids, batch}}, {loss}, {train})[0].item<float>());
    }
    return losses;
  };
  const Doubles losses = losses_on(1);
  CHECK(losses[78] < losses[0] / 3);
  CHECK(losses == losses_on(3));
}

TEST_CASE_METHOD(Program, "loops and branches may hand on what they were given, or nothing") {
  const Output x = vector("x");
  const Output p = graph.placeholder<bool>("p", {});
  const auto swap = [&](X c) { return Outputs{c[0] + 1, c[2], c[1], x, c[4]}; };
  const Outputs last = while_loop([](X c) { return c[0] < 3; }, swap, {0, x, -x, 0 * x, 2 * x});
  const Outputs twice = cond(p, [&] { return Outputs{x, x}; }, [&] { return Outputs{last[4], last[4]}; });
  const std::vector<Feed> feeds = {{x, {1.0, 2.0}}, {p, false}};
  check(concat({last[1], last[2], last[3], twice[0], twice[1]}, 0), {-1, -2, 1, 2, 1, 2, 2, 4, 2, 4}, feeds);
  check(slope(last[1] + 10 * last[3] + 100 * twice[1], x), {209, 209}, feeds);
  check(while_loop([&](X) { return p; }, [](X c) { return c; }, {x})[0], {1, 2}, feeds);
  check(slope(recompute([](X in) { return in; }, {x})[0], x), {1, 1}, feeds);
  CHECK(cond(p, [] { return Outputs(); }, [] { return Outputs(); }).empty());
  CHECK(recompute([](X) { return Outputs(); }, {x}).empty());
}

TEST_CASE_METHOD(Program, "a branch in a scan may find another number of values in each step") {
  const Output rows = graph.placeholder<double>("rows", {any, any});
  const auto step = [&](X c, X row) {
    const auto positive = [&] { return Outputs{gather_nd(row[0], argwhere(row[0] > 0))}; };
    const Output chosen = cond(reduce_max(row[0]) > 0, positive, [&] { return row; })[0];
    return ScanResult{{c[0] + reduce_sum(square(chosen))}, {cast<double>(dim(chosen, 0))}};
  };
  const ScanResult result = scan(step, {0.0}, {rows});
  const std::vector<Feed> feeds = {{rows, Tensor::from<double>({1, -2, 3, -1, -1, -1, 5, 0, 0}, {3, 3})}};
  check(result.ys[0], {2, 3, 1}, feeds);
  check(slope(result.carry[0], rows), {2, 0, 6, -2, -2, -2, 10, 0, 0}, feeds);
  check(slope(slope(result.carry[0], rows), rows), {2, 0, 2, 2, 2, 2, 2, 0, 0}, feeds);
}

TEST_CASE_METHOD(Program, "a loop that takes no step does none of its work") {
  const Output x = vector("x");
  const auto step = [&](X c) { return Outputs{c[0] + 1, c[1] + gather(x, c[0]) / gather(x, 0)}; };
  const Output total = while_loop([&](X c) { return c[0] < cast<int>(dim(x, 0)); }, step, {0, reduce_sum(0 * x)})[1];
  check(total, {3}, {{x, {2.0, 4.0}}});
  check(slope(total, x), {-1, 0.5}, {{x, {2.0, 4.0}}});
  check(total, {0}, {{x, Doubles()}});
  check(slope(total, x), {}, {{x, Doubles()}});
}

}  // namespace
}  // namespace symgrad::test
