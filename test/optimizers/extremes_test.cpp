// Gradients that are huge, or not numbers at all.
#include <limits>

#include "all_optimizers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("a gradient whose square overflows moves a float32 as it does a float64") {
  const std::string kind = GENERATE(from_range(optimizer_names));
  const bool is_sparse = GENERATE(false, true);
  const bool centered = GENERATE(false, true);
  INFO(kind);
  const auto after_one_step = [&](DType dtype) {
    Graph graph;
    const Variable w = graph.variable("w", dtype, {2}, init::zeros());
    const auto optimizer = make_optimizer(kind, 0.1, {{"centered", centered}});
    const Operation step = optimizer->minimize((is_sparse ? gather(w, {0, 1}) : Output(w)) * Input({3e19, -3e19}));
    Session session = started(graph);
    session.run({}, {}, {step});
    if (kind == "Adam") check_close(session.read(*optimizer->get_slot(w, "v")), {9e35, 9e35}, 1e-4);
    if (kind == "Adam") check_close(session.read(w), {-0.1, 0.1});
    const Graph copy = import_graph_def(to_graph_def(graph));
    Session exported = started(copy);
    exported.run({}, {}, {copy.node(step.name())});
    check_close(exported.read(copy.variable("w")), doubles(session.read(w)));
    return doubles(session.read(w));
  };
  check_close(after_one_step(DType::float32), after_one_step(DType::float64), 1e-5);
}

TEST_CASE("an infinite gradient does not pass for a large one") {
  const std::string kind = GENERATE("Adagrad", "Ftrl");
  Graph graph;
  const Variable w = graph.variable<float>("w", {}, init::constant(1));
  const Operation step = make_optimizer(kind, 0.1)->minimize(w * std::numeric_limits<double>::infinity());
  Session session = started(graph);
  session.run({}, {}, {step});
  CHECK(std::isnan(session.read(w).item<float>()));
}

TEST_CASE("a batch of weight 0 adds nothing to an accumulator, whatever its gradient") {
  const float spoiled = GENERATE(std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity());
  Graph graph;
  const Output row = graph.placeholder<int>("row", {1});
  const Output factor = graph.placeholder<float>("factor", {});
  const Output weight = graph.placeholder<float>("weight", {});
  const Variable dense = graph.variable<float>("dense", {}, init::zeros());
  const Variable table = graph.variable<float>("table", {2}, init::zeros());
  Momentum momentum({.learning_rate = 1, .momentum = 0.5, .lazy = true});
  const GradientAccumulator sums(momentum.compute_gradients((dense + gather(table, row)) * factor), {.weight = weight});
  const Operation apply = momentum.apply_gradients(sums.take());
  Session session = started(graph);
  const auto add = [&](int id, float gradient, float count) {
    session.run({{row, {id}}, {factor, gradient}, {weight, count}}, {}, {sums.add()});
  };
  add(0, 1, 2);
  session.run({}, {}, {apply});
  add(0, spoiled, 0);
  add(1, 4, 3);
  session.run({}, {}, {apply});
  check_close(session.read(dense), {-5.5});
  check_close(session.read(table), {-1, -4});  // A lazy step that counted row 0 would have moved it on.
  CHECK_ERROR(add(0, 1, spoiled), InvalidArgument, "weight of a batch");
}

TEST_CASE("a moving average with a decay of 1 ignores a NaN") {
  Graph graph;
  const Variable w = graph.variable<float>("w", {}, init::constant(2));
  const MovingAverage averages({w}, {.decay = 1});
  const Operation update = averages.update();
  Session session = started(graph);
  session.run({}, {}, {update});
  session.write(w, std::numeric_limits<float>::quiet_NaN());
  session.run({}, {}, {update});
  check_close(session.read(*averages.average(w)), {2});
}

}  // namespace
}  // namespace symgrad::test
