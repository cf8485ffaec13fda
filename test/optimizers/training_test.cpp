// Schedules, clipping, accumulation and moving averages.
#include "all_optimizers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("schedules") {
  Graph graph;
  const Output step = graph.placeholder<std::int64_t>("step", {});
  const auto check = [&](const Output& rate, const std::map<int, double>& expected) {
    for (const auto& [at, value] : expected)
      check_close(Session(graph).run({{step, at}}, {rate})[0], {value}, 1e-14, 1e-16);
  };
  check(schedule::piecewise_constant(step, {10, 20}, {3, 2, 1}), {{0, 3}, {10, 3}, {11, 2}, {20, 2}, {21, 1}});
  check(schedule::exponential_decay(step, {8, 10, 0.25}), {{0, 8}, {5, 4}, {20, 0.5}});
  check(schedule::exponential_decay(step, {8, 10, 0.25, true}), {{9, 8}, {10, 2}});
  check(schedule::polynomial_decay(step, {5, 10, 1, 2}), {{0, 5}, {5, 2}, {10, 1}, {99, 1}});
  check(schedule::cosine_decay(step, {5, 30, 1}), {{0, 5}, {10, 4}, {15, 3}, {30, 1}, {99, 1}});
  check(schedule::warm_up(step, 4, schedule::cosine_decay(step - 4, {2, 10})), {{0, 0.5}, {3, 2}, {4, 2}, {9, 1}});
  check(schedule::warm_up(step, 0, 3), {{0, 3}});

  CHECK_ERROR(schedule::piecewise_constant(step, {1}, {1}), InvalidArgument, this_line(), "need 2 values");
  CHECK_ERROR(schedule::piecewise_constant(step, {2, 2}, {1, 2, 3}), InvalidArgument, "must rise");
  CHECK_ERROR(schedule::cosine_decay(step, {1, 0}), InvalidArgument, this_line(), "decay_steps");
  CHECK_ERROR(schedule::warm_up(stack({step}), 1, 1), InvalidArgument, "scalar");
}

TEST_CASE("the global step counts the steps, and a schedule sees it from 0") {
  Graph graph;
  const Variable x = graph.variable("x", Tensor::scalar(0.F));
  const auto scope = graph.scope("train");
  const Variable step = global_step(graph);
  CHECK(step.name() == "global_step");
  const Operation train = count_step(GradientDescent({schedule::piecewise_constant(step, {0}, {1, 10})}).minimize(-x));
  Session session = started(graph);
  for (int i = 0; i < 3; ++i) session.run({}, {}, {train});
  CHECK(session.read(step).item<std::int64_t>() == 3);
  CHECK(session.read(x).item<float>() == 21);

  Graph other;
  other.variable("global_step", Tensor::scalar(0.F));
  CHECK_ERROR(global_step(other), InvalidArgument, "taken");
}

struct Clipping {
  GradientAndVariable dense(const std::vector<float>& values) {
    const Tensor tensor = Tensor::from(values, {values.size()});
    return {graph.constant(tensor), graph.variable(fmt::format("v{}", graph.variables().size()), tensor)};
  }
  GradientAndVariable repeated_row(float first, float second) {
    const auto [values, variable] = dense({first, second});
    return {IndexedSlices{values, Input({0, 0}).output_in(graph), shape_of(variable)}, variable};
  }
  Tensor run(const Output& value) const { return started(graph).run({}, {value})[0]; }
  Graph graph;
};

TEST_CASE_METHOD(Clipping, "repeated rows are added before they are clipped") {
  CHECK(run(global_norm({repeated_row(3, 4)})).item<float>() == 7);
  check_close(run(clip_by_global_norm({repeated_row(3, 4)}, 3.5)[0].gradient), {3.5, 0});
  check_close(run(clip_by_norm({repeated_row(3, 4)}, 3.5)[0].gradient), {3.5, 0});
  check_close(run(clip_by_value({repeated_row(3, 4)}, -5, 5)[0].gradient), {5, 0});
}

TEST_CASE_METHOD(Clipping, "a norm neither overflows nor divides by zero") {
  check_close(run(global_norm({dense({3e20F}), dense({4e20F})})), {5e20});
  check_close(run(clip_by_global_norm({dense({3e20F, 4e20F})}, 1)[0].gradient), {0.6, 0.8});
  check_close(run(clip_by_global_norm({dense({0, 0})}, 0)[0].gradient), {0, 0});
  check_close(run(clip_by_global_norm({dense({3, 4})}, INFINITY)[0].gradient), {3, 4});
}

TEST_CASE_METHOD(Clipping, "a global norm scales all alike, and a plain one each by itself") {
  const std::vector<GradientAndVariable> pairs = {dense({3}), dense({0, -4})};
  check_close(run(clip_by_global_norm(pairs, 2.5)[0].gradient), {1.5});
  check_close(run(clip_by_norm(pairs, 3.5)[0].gradient), {3});
  check_close(run(clip_by_norm(pairs, 3.5)[1].gradient), {0, -3.5});
  check_close(run(clip_by_value(pairs, 1, 2)[1].gradient), {1, 1});
}

TEST_CASE_METHOD(Clipping, "bounds are checked") {
  CHECK_ERROR(clip_by_norm({dense({1})}, -1), InvalidArgument, this_line(), "max_norm");
  CHECK_ERROR(clip_by_value({dense({1})}, 2, 1), InvalidArgument, "low");
  CHECK_ERROR(clip_by_value({repeated_row(1, 1)}, 1, 2), InvalidArgument, "include 0");
  const Variable bound = graph.variable("bound", Tensor::scalar(-1.F));
  CHECK_ERROR(run(clip_by_global_norm({dense({0})}, bound)[0].gradient), InvalidArgument, "max_norm");
}

struct Accumulation {
  Graph graph;
  Variable table = graph.variable<double>("table", {5}, init::zeros());
  Variable bias = graph.variable<double>("bias", {}, init::zeros());
  Output ids = graph.placeholder<int>("ids", {any});
  GradientDescent descent{{.learning_rate = 1}};
  GradientAccumulator sums{descent.compute_gradients(-reduce_mean(gather(table, ids) + bias)), {.weight = dim(ids, 0)}};
  Operation apply = descent.apply_gradients(sums.take());
  Session session = started(graph);
};

TEST_CASE_METHOD(Accumulation, "accumulated batches of unequal sizes make one step on their union") {
  for (const double steps : {1, 2}) {
    session.run({{ids, {4, 1, 1}}}, {}, {sums.add()});
    session.run({{ids, {2, 1, 0, 4, 4}}}, {}, {sums.add()});
    check_close(session.read(*sums.sum(table)), {-1, -3, -1, 0, -3});
    CHECK(session.read(sums.weight()).item<double>() == 8);
    session.run({}, {}, {apply});
    check_close(session.read(table), {steps / 8, steps * 3 / 8, steps / 8, 0, steps * 3 / 8});
    check_close(session.read(bias), {steps});
  }
  CHECK_ERROR(session.run({}, {}, {apply}), InvalidArgument, "empty");
}

TEST_CASE_METHOD(Accumulation, "a batch that is added in the run of a step counts towards the next") {
  session.run({{ids, {1}}}, {}, {sums.add()});
  session.run({{ids, {3, 1}}}, {}, {sums.add(), apply});
  check_close(session.read(table), {0, 1, 0, 0, 0});
  session.run({}, {}, {apply});
  check_close(session.read(table), {0, 1.5, 0, 0.5, 0});
}

TEST_CASE("a moving average follows its variable, and can stand in for it") {
  Graph graph;
  const Variable x = graph.variable<double>("x", {2}, init::uniform(1, 2));
  const Operation train = GradientDescent({8}).minimize(-x);
  const bool warms_up = GENERATE(false, true);
  const MovingAverage average({x}, {.decay = 0.75, .warm_up = warms_up});
  const Operation step = average.update_after(train);
  const Operation update = average.update();
  const Operation swap = average.swap();
  Session session = started(graph);
  CHECK(doubles(session.read(*average.average(x))) == doubles(session.read(x)));
  CHECK(average.variables()[1].name() == "x/MovingAverage");

  session.write(x, {0.0, 100.0});
  session.run({}, {}, {update});
  session.run({}, {}, {step});
  const double moved = 8 * (1 - (warms_up ? 2.0 / 11 : 0.75));
  session.run({}, {}, {swap});
  check_close(session.read(x), {moved, 100 + moved}, 1e-14);
  session.run({}, {}, {swap});
  check_close(session.read(x), {8, 108});
  CHECK_ERROR(MovingAverage({x}, {.decay = 2}), InvalidArgument, this_line(), "decay");
  CHECK_ERROR(MovingAverage({x, x}), InvalidArgument, "twice");
}

}  // namespace
}  // namespace symgrad::test
