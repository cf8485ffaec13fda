#include "all_optimizers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("options are checked when an optimizer is made") {
  const double nan = std::nan("");
  for (const std::string& kind : all_optimizer_names) {
    CHECK_ERROR(make_optimizer(kind, -0.1), InvalidArgument, kind, "learning_rate", "-0.1");
    CHECK_ERROR(make_optimizer(kind, nan), InvalidArgument, kind, "learning_rate");
    CHECK_ERROR(make_optimizer(kind, 0.1, {{"name", "a:b"}}), InvalidArgument, "a:b");
  }
  const std::vector<std::tuple<const char*, const char*, double>> wrong = {{"Momentum", "momentum", -1},
                                                                           {"Adagrad", "initial_accumulator_value", 0},
                                                                           {"Adadelta", "rho", 1.5},
                                                                           {"RMSProp", "decay", -0.1},
                                                                           {"RMSProp", "epsilon", -1},
                                                                           {"Adam", "beta1", 1},
                                                                           {"AdaMax", "beta2", 2},
                                                                           {"Nadam", "epsilon", -1},
                                                                           {"AdamW", "weight_decay", -1},
                                                                           {"Ftrl", "learning_rate_power", 0.5},
                                                                           {"Ftrl", "l1_regularization_strength", -1},
                                                                           {"Lion", "beta2", 1.1}};
  for (const auto& [kind, field, value] : wrong)
    CHECK_ERROR(make_optimizer(kind, 0.1, {{field, value}}), InvalidArgument, kind, field);
  CHECK_ERROR(Ftrl({.learning_rate = 0}), InvalidArgument, this_line(), "above 0");
}

TEST_CASE("AdamW decays only the chosen variables") {
  Graph graph;
  const Variable weight = graph.variable("weight", Tensor::scalar(2.0));
  const Variable bias = graph.variable("bias", Tensor::scalar(2.0));
  AdamW adamw({.learning_rate = 0.5, .weight_decay = 0.2, .decays = [&](const Variable& v) { return v == weight; }});
  const Operation train = adamw.minimize(0 * (weight + bias));
  Session session = started(graph);
  session.run({}, {}, {train});
  check_close(session.read(weight), {1.8}, 1e-15);
  CHECK(session.read(bias).item<double>() == 2);
}

TEST_CASE("a float64 variable gets float64 powers, also after a float32 one") {
  Graph graph;
  const Variable narrow = graph.variable("narrow", Tensor::scalar(1.F));
  const Variable wide = graph.variable("wide", Tensor::scalar(1.0));
  const Operation train = Adam({.learning_rate = 0.1, .epsilon = 0}).minimize(cast<double>(narrow) + wide);
  Session session = started(graph);
  session.run({}, {}, {train});
  check_close(session.read(wide), {0.9}, 1e-14);
}

TEST_CASE("a second optimizer has state of its own, named as in TensorFlow") {
  Graph graph;
  const Variable w = graph.variable("w", Tensor::scalar(1.F));
  Adam first;
  Adam second;
  CHECK(first.minimize(w * w).name() == "Adam");
  CHECK(first.minimize(w * w).name() == "Adam_1");
  const auto scope = graph.scope("train");
  std::ignore = second.minimize(w * w);
  std::vector<std::string> names;
  for (const Variable& variable : second.variables()) names.push_back(variable.name());
  CHECK(names == std::vector<std::string>{"train/beta1_power", "train/beta2_power", "w/Adam_2", "w/Adam_3"});
  CHECK(first.variables().size() == 4);
}

TEST_CASE("moments that fade become zeros, not slow subnormals") {
  Graph graph;
  const Variable w = graph.variable<float>("w", {100}, init::zeros());
  const Output slope = graph.placeholder<float>("slope", {});
  Adam adam;
  const Operation train = adam.minimize(reduce_sum(w) * slope);
  Session session = started(graph);
  Callable step = session.prepare({slope}, {}, {train});
  step(1);
  for (int i = 0; i < 1200; ++i) step(0);
  CHECK(doubles(session.read(*adam.get_slot(w, "m"))) == Doubles(100, 0));
  volatile float smallest_normal = std::numeric_limits<float>::min();
  CHECK(smallest_normal / 2 > 0);
}

}  // namespace
}  // namespace symgrad::test
