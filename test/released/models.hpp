// The models behind the files of test/data/released. Changing one would part it from its files: add another instead.
#pragma once

#include <optional>
#include <symgrad/symgrad.hpp>

namespace symgrad::test {

/// Tables of 40 rows of ones, of which a step gives row 3 a gradient of 2 and row 30 a gradient of 1.
struct SparseTraining {
  SparseTraining() {
    const auto train = [&](const char* name, Optimizer&& optimizer) {
      const Variable table = graph.variable<double>(name, {40, 2}, init::constant(1));
      return optimizer.minimize(reduce_sum(gather(table, {3, 30, 3})));
    };
    steps = {train("critic", Adam({.learning_rate = 0.1, .name = "critic"})),
             train("actor", Adam({.learning_rate = 0.1, .beta1 = 0.5, .lazy = true, .name = "actor"})),
             train("table", Adagrad({.learning_rate = 0.5, .initial_accumulator_value = 0.25}))};
  }

  Graph graph;
  std::vector<Operation> steps;
};

/// Every kind of state that the library keeps, with a sparse and a dense gradient for each optimizer.
struct AllState {
  AllState() {
    const auto loss_for = [&](const std::string& name) {
      const Graph::NameScope scope = graph.scope(name);
      const Variable table = graph.variable<double>("table", {12, 2}, init::constant(0.5));
      const Variable w = graph.variable("w", Tensor::from<double>({1, -2}));
      return reduce_sum(square(gather(table, {1, 7, 1}) * w - 1));
    };
    const auto train = [&](Optimizer&& optimizer) { steps.push_back(optimizer.minimize(loss_for(optimizer.name()))); };
    train(GradientDescent({0.01}));
    train(Momentum({0.01}));
    train(Adagrad({0.01}));
    train(Adadelta());
    train(RMSProp({.learning_rate = 0.01, .momentum = 0.5, .centered = true}));
    train(Adam());
    train(AdaMax());
    train(Nadam());
    train(AdamW());
    train(Ftrl({0.01}));
    train(Lion({0.01}));

    GradientDescent descent({0.01});
    const GradientAccumulator sums(descent.compute_gradients(loss_for("accumulated")), {.weight = 2});
    steps.push_back(sums.add());
    apply_sums = descent.apply_gradients(sums.take());
    steps.push_back(count_step(MovingAverage({graph.variable("Momentum/w")}, {.decay = 0.5}).update()));
    steps.push_back(layers::BatchNorm("norm")(graph.constant(Tensor::from<double>({1, 2, 3, 6}, {2, 2})), true));
    steps.push_back(random_uniform(graph, Shape{}));
    lbfgs.emplace(loss_for("fitted"), LBFGSOptions{.history = 3, .max_iterations = 1});
  }

  /// It leaves sums in the accumulator.
  void train(Session& session) const {
    session.run({}, {}, steps);
    session.run({}, {}, {*apply_sums});
    session.run({}, {}, steps);
    lbfgs->minimize(session);
  }

  Graph graph;
  std::vector<Operation> steps;
  std::optional<Operation> apply_sums;
  std::optional<LBFGS> lbfgs;
};

}  // namespace symgrad::test
