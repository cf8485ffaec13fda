#include <thread>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct Writes {
  Graph graph;
  Variable a = graph.variable("a", Tensor::from<float>({1, 2, 3, 4}, {2, 2}));
  Variable b = graph.variable<float>("b", {2, 2}, init::constant(10));
  Session session{graph, {.optimize = GENERATE(true, false)}};

  Writes() { session.initialize_variables(); }
  Doubles value(const Variable& variable) const { return doubles(session.read(variable)); }
};

TEST_CASE_METHOD(Writes, "reads see the values from before the run") {
  SECTION("a swap") {
    session.run({}, {}, {assign(a, b), assign(b, a)});
    CHECK(value(a) == Doubles(4, 10));
    CHECK(value(b) == Doubles{1, 2, 3, 4});
  }
  SECTION("a view of the variable itself") {
    session.run({}, {}, {assign(a, transpose(a))});
    CHECK(value(a) == Doubles{1, 3, 2, 4});
    session.run({}, {}, {assign_add(a, transpose(a))});
    CHECK(value(a) == Doubles{2, 5, 5, 8});
  }
  SECTION("a read that was built after the write") {
    const Output write = assign_add(a, 1);
    const std::vector<Tensor> results = session.run({}, {a * 1, a, write});
    CHECK(doubles(results[0]) == Doubles{1, 2, 3, 4});
    CHECK(doubles(results[1]) == Doubles{1, 2, 3, 4});
    CHECK(doubles(results[2]) == Doubles{2, 3, 4, 5});
  }
}

TEST_CASE_METHOD(Writes, "writes apply in the order in which they were built") {
  const Output set = assign(a, b);
  const Output add = assign_add(a, a);
  const Output subtract = assign_sub(a, 0.5);
  SECTION("as targets") { session.run({}, {}, {subtract, add, set}); }
  SECTION("with a link in the middle fetched") {
    CHECK(doubles(session.run({}, {add}, {subtract, set})[0]) == Doubles{11, 12, 13, 14});
  }
  SECTION("with the last link copied to another variable") {
    session.run({}, {}, {assign(b, subtract), add, set});
    CHECK(value(b) == value(a));
  }
  CHECK(value(a) == Doubles{10.5, 11.5, 12.5, 13.5});
}

TEST_CASE_METHOD(Writes, "a write runs once however often it is named, and equal writes are not merged") {
  const Output add = assign_add(b, 1);
  session.run({}, {add, add}, {add, assign_add(b, 1)});
  CHECK(value(b) == Doubles(4, 12));
}

TEST_CASE_METHOD(Writes, "a write that would discard another is refused, and value_after is the remedy") {
  const Operation step = GradientDescent({.learning_rate = 1}).minimize(-a);
  CHECK_ERROR(session.run({}, {}, {step, assign(a, minimum(a, 3))}), InvalidArgument, this_line(), "value_after");
  CHECK(value(a) == Doubles{1, 2, 3, 4});
  session.run({}, {}, {assign(a, minimum(value_after(a, step), 3))});
  CHECK(value(a) == Doubles{2, 3, 3, 3});
}

TEST_CASE_METHOD(Writes, "two sparse steps on one table chain") {
  Momentum momentum({.learning_rate = 1, .momentum = 0.5});
  const std::vector<Operation> steps = {momentum.minimize(gather(b, {0})), momentum.minimize(gather(b, {1}))};
  session.initialize_variables();
  session.run({}, {}, steps);
  CHECK(value(b) == Doubles{8.5, 8.5, 9, 9});
  CHECK(value(*momentum.get_slot(b, "momentum")) == Doubles{0.5, 0.5, 1, 1});
}

TEST_CASE_METHOD(Writes, "with_effects runs its writes for the value and for its gradient") {
  const Output y = with_effects(a * a, {assign_add(b, 1)});
  session.run({}, {y});
  CHECK(doubles(session.run({}, {gradients(y * y, {a})[0]})[0]) == Doubles{4, 32, 108, 256});
  CHECK(value(b) == Doubles(4, 12));
}

TEST_CASE_METHOD(Writes, "a write inside a loop is refused") {
  const auto body = [&](const Outputs& carry, const Outputs&) { return ScanResult{{carry[0] + assign_add(b, 1)}, {}}; };
  CHECK_ERROR(scan(body, {a}, {a}), InvalidArgument, __FILE__, "inside a body");
}

TEST_CASE_METHOD(Writes, "a check that needs a write's output still comes before the commit") {
  const Output row = gather(b, cast<std::int32_t>(assign_add(a, 1)));
  CHECK_ERROR(session.run({}, {row}, {assign_add(b, 1)}), InvalidArgument, "not in [0, 2)");
  CHECK(value(a) == Doubles{1, 2, 3, 4});
  CHECK(value(b) == Doubles(4, 10));
}

TEST_CASE_METHOD(Writes, "a tensor that the user holds never changes") {
  const Tensor written = Tensor::from<float>({5, 6, 7, 8}, {2, 2});
  session.write(b, written);
  const Tensor read = session.read(a);
  Callable step = session.prepare({}, {a, assign_add(a, 1)}, {assign_add(b, 1)});
  const std::vector<Tensor> first = step();
  for (int i = 0; i < 3; ++i) step();
  CHECK(doubles(written) == Doubles{5, 6, 7, 8});
  CHECK(doubles(read) == Doubles{1, 2, 3, 4});
  CHECK(doubles(first[0]) == Doubles{1, 2, 3, 4});
  CHECK(doubles(first[1]) == Doubles{2, 3, 4, 5});

  Session second(graph);
  second.initialize_variables();
  CHECK(doubles(second.read(a)) == Doubles{1, 2, 3, 4});
}

TEST_CASE_METHOD(Writes, "a result or a variable's own value can be fed back") {
  const Output x = graph.placeholder<float>("x", {2, 2});
  Callable step = session.prepare({x}, {transpose(x) + 1});
  const Tensor* result = &step(session.read(a))[0];
  for (int i = 0; i < 4; ++i) result = &step(*result)[0];
  CHECK(doubles(*result) == Doubles{6, 8, 7, 9});
  session.run({{x, session.read(a)}}, {}, {assign(a, transpose(x))});
  CHECK(value(a) == Doubles{1, 3, 2, 4});
}

TEST_CASE("handles keep what they need alive") {
  Callable step = [] {
    Graph graph;
    const Variable v = graph.variable<float>("v", {}, init::constant(1));
    Session session(graph);
    session.initialize_variables();
    return session.prepare({}, {assign_add(v, v)});
  }();
  step();
  CHECK(step()[0].item<float>() == 4);
}

TEST_CASE("threads that share a Session see whole steps, and lose none") {
  constexpr int steps = 100;
  Graph graph;
  const Variable up = graph.variable<float>("up", {300, 300}, init::zeros());
  const Variable down = graph.variable<float>("down", {300, 300}, init::zeros());
  const Output rows = graph.placeholder<std::int32_t>("rows", {any});
  const Operation step = group({assign_add(up, 1), assign_sub(down, 1)});
  const Output imbalance = reduce_sum(square(gather(up + down, rows)));
  Session session(graph, {.threads = 2});
  session.initialize_variables();
  const Callable shared = session.prepare({rows}, {imbalance}, {step});

  std::atomic<int> torn = 0;
  const auto repeat = [&](std::function<bool(const std::vector<std::int32_t>&)> is_whole) {
    return std::jthread([&, is_whole] {
      for (int i = 0; i < steps; ++i) torn += is_whole(std::vector<std::int32_t>(i % 5 + 1, 3 * i)) ? 0 : 1;
    });
  };
  const auto by_copy = [copy = shared](const auto& ids) mutable { return copy(ids)[0].template item<float>() == 0; };
  const auto by_run = [&](std::vector<Operation> targets) {
    return [&, targets](const auto& ids) {
      return session.run({{rows, ids}}, {imbalance}, targets)[0].template item<float>() == 0;
    };
  };
  const auto by_read = [&](const auto&) {
    const Values<float> values = session.read(up).values<float>();
    return values[0] == values[values.size() - 1];
  };
  {
    const std::array threads = {repeat(by_copy),        repeat(by_copy),    repeat(by_run({step})),
                                repeat(by_run({step})), repeat(by_run({})), repeat(by_read)};
  }
  CHECK(torn == 0);
  CHECK(doubles(session.read(up)) == Doubles(300 * 300, 4 * steps));
}

}  // namespace
}  // namespace symgrad::test
