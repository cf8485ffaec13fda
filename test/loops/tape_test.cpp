// Graphs with enough scalar ops to become tapes.
#include <symgrad/autodiff/cpu/costs.hpp>

#include "agreement.hpp"
#include "support/seeds.hpp"

namespace symgrad::test {
namespace {

constexpr int long_run = 2 * detail::costs::least_tape_ops;

Output after_many_ops(Output x) {
  for (int i = 0; i < long_run / 2; ++i) x = x * 1 + 0.001;
  return x;
}

Output random_op(std::mt19937& random, const Output& a, const Output& b) {
  switch (random() % 8) {
    case 0:
      return 0.5 * (a + b);
    case 1:
      return a * sin(b);
    case 2:
      return where(a < b, a, -b);
    case 3:
      return a / (1 + b * b);
    case 4:
      return tanh(a - b) + leaky_relu(a, 0.1 * static_cast<double>(random() % 3)) / 4;
    case 5:
      return 0.25 * cast(a > 0, a.dtype()) + 0.5 * b;
    case 6:
      return maximum(a, -0.5);
    default:
      return cos(a) * 0.75;
  }
}

TEST_CASE("long scalar code agrees with its ops one by one, whatever interrupts it") {
  for (const unsigned seed : seeds(4)) {
    INFO("seed " << seed);
    std::mt19937 random(seed);
    Graph graph;
    const Output x = graph.placeholder<double>("x", {8});
    Outputs values = unstack(x);
    const auto recent = [&] { return values.end()[-1 - static_cast<int>(random() % 8)]; };
    for (int i = 1; i < long_run; ++i) {
      const Output a = recent();
      const Output b = random() % 4 == 0 ? values[random() % values.size()] : recent();
      values.push_back(random_op(random, a, b));
      if (i % (200 + 300 * seed) == 0) values.push_back(i % 3 == 0 ? pow(a, 2) / 4 : reduce_mean(stack({a, b}) * a));
    }
    const Output y = reduce_sum(stack(Outputs(values.end() - 8, values.end()))) + values[values.size() / 2];
    check_all_ways({x}, {y, values[100], gradients(y, {x})[0]}, {{random_tensor(random, DType::float64, {8})}});
  }
}

TEST_CASE("a long run of scalar ops is one node, whose values can still be fed and fetched") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {});
  const Output factor = graph.constant(Tensor::scalar(2.0));
  const Output first = after_many_ops(x);
  const Output second = after_many_ops(first * factor);
  CHECK(occurrences(plan_of({{x, 1}}, {second}), "Tape") == 1);
  Session session(graph);
  const std::vector<Tensor> both = session.run({{x, 1}}, {first, second, factor});
  check_close(both[0], {2}, 1e-12);
  check_close(both[1], {5}, 1e-12);
  check_close(both[2], {2}, 0);
  check_close(session.run({{first, 10}}, {second})[0], {21}, 1e-12);
  check_close(session.run({{x, 1}, {factor, 3}}, {second})[0], {7}, 1e-12);
  check_close(session.run({}, {after_many_ops(factor)})[0], {3}, 1e-12);
}

TEST_CASE("writes keep their order around a tape") {
  Graph graph;
  const Variable v = graph.variable<double>("v", {}, init::zeros());
  const Output later = after_many_ops(v);
  const Output assigned = assign(v, later);
  const Output added = assign_add(v, 5);
  Session session(graph);
  session.initialize_variables();
  const std::vector<Tensor> links = session.run({}, {assigned, added});
  check_close(links[0], {1}, 1e-12);
  check_close(session.read(v), {6}, 1e-12);
}

TEST_CASE("a NaN that arises on a tape is traced to its line") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {});
  const auto [born, line] = std::pair(log(after_many_ops(x)), this_line());
  CHECK_ERROR(Session(graph, {.check_numerics = true}).run({{x, -5}}, {after_many_ops(born)}), NonFinite, line, "Log");
}

}  // namespace
}  // namespace symgrad::test
