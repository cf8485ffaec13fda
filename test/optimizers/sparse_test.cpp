#include "all_optimizers.hpp"

namespace symgrad::test {
namespace {

using Pairs = std::vector<GradientAndVariable>;
using Transform = std::function<Pairs(const Pairs&)>;

// Every variable and slot after a few steps, each on the mean of `batches` batches if that is not 0.
std::map<std::string, Doubles> trained(const std::string& kind, const nlohmann::json& settings, bool is_sparse,
                                       const Transform& clip, int batches) {
  const BagModel model(DType::float64);
  const auto optimizer = make_optimizer(kind, 0.05, settings);
  Pairs pairs = optimizer->compute_gradients(model.loss);
  if (!is_sparse) pairs[0].gradient = pairs[0].gradient.dense();
  std::optional<GradientAccumulator> accumulator;
  if (batches > 0) pairs = accumulator.emplace(pairs).take();
  pairs = clip(pairs);
  REQUIRE(pairs[0].gradient.is_sparse() == is_sparse);
  const Operation train = optimizer->apply_gradients(pairs);

  Session session = started(model.graph);
  for (int step = 0; step < 5; ++step) {
    for (int i = 0; i < batches; ++i) session.run(model.batch(10 * step + i), {}, {accumulator->add()});
    session.run(model.batch(step), {}, {train});
  }
  std::map<std::string, Doubles> values = {{"table", doubles(session.read(model.table))}};
  for (const Variable& variable : optimizer->variables()) values[variable.name()] = doubles(session.read(variable));
  return values;
}

void check_twins(const std::string& kind, const nlohmann::json& settings, const Transform& clip, int batches = 0) {
  const auto sparse = trained(kind, settings, true, clip, batches);
  for (const auto& [name, values] : trained(kind, settings, false, clip, batches)) {
    INFO(kind << ' ' << settings << ' ' << name);
    check_close(sparse.at(name), values, 1e-11, 1e-14);
  }
}

const nlohmann::json every_option = {{"momentum", 0.6},
                                     {"use_nesterov", true},
                                     {"centered", true},
                                     {"weight_decay", 0.3},
                                     {"learning_rate_power", -0.7},
                                     {"l1_regularization_strength", 0.01},
                                     {"l2_regularization_strength", 0.2},
                                     {"l2_shrinkage_regularization_strength", 0.1}};

TEST_CASE("a sparse update equals the dense one") {
  for (const std::string& kind : all_optimizer_names) {
    check_twins(kind, nlohmann::json::object(), std::identity());
    check_twins(kind, every_option, [](const Pairs& pairs) { return clip_by_global_norm(pairs, 0.1); }, 3);
  }
}

TEST_CASE("a sparse gradient is clipped as the dense one is") {
  check_twins("Momentum", every_option, [](const Pairs& pairs) { return clip_by_value(pairs, -0.01, 0.03); });
  check_twins("Momentum", every_option, [](const Pairs& pairs) { return clip_by_norm(pairs, 0.05); });
}

TEST_CASE("without epsilon or a first accumulator, rows that have no gradient do not become NaN") {
  for (const char* kind : {"Adadelta", "RMSProp", "Adam", "AdaMax", "Nadam", "AdamW", "Ftrl"})
    check_twins(kind, {{"epsilon", 0}, {"decay", 0}, {"initial_accumulator_value", 0}}, std::identity());
}

TEST_CASE("a lazy update leaves the other rows alone, in the slots too") {
  for (const std::string& kind : optimizer_names) {
    INFO(kind);
    Graph graph;
    const Variable table = graph.variable<float>("table", {4, 2}, init::constant(1));
    const Output id = graph.placeholder<int>("id", {1});
    const auto optimizer = make_optimizer(kind, 0.1, {{"lazy", true}, {"momentum", 0.5}});
    const Operation train = optimizer->minimize(reduce_sum(square(gather(table, id))));
    Session session = started(graph);
    const auto rows_0_and_3 = [&] {
      std::vector<Doubles> rows = {doubles(session.read_rows(table, {0, 3}))};
      for (const std::string& slot : optimizer->get_slot_names())
        rows.push_back(doubles(session.read_rows(*optimizer->get_slot(table, slot), {0, 3})));
      return rows;
    };
    session.run({{id, {0}}}, {}, {train});
    const std::vector<Doubles> before = rows_0_and_3();
    CHECK(before[0][0] != 1);
    CHECK(before[0][2] == 1);
    session.run({{id, {1}}}, {}, {train});
    CHECK(rows_0_and_3() == before);
  }
}

TEST_CASE("a bad index is the lookup's error, also if something else reads the indices long before") {
  Graph graph;
  const Variable table = graph.variable<float>("table", {5000, 16}, init::normal(1));
  const Output ids = graph.placeholder<int>("ids", {any});
  Output weights = cast<float>(ids > 0);
  for (int i = 0; i < 3; ++i) weights = cumsum(weights / reduce_sum(weights), 0);
  Output hidden = gather(table, ids).named("lookup") * expand_dims(weights, 1);
  for (int i = 0; i < 3; ++i) hidden = tanh(cumsum(hidden, 0));
  const Operation step = Adagrad({.learning_rate = 0.1}).minimize(reduce_sum(hidden));
  Session session = started(graph);
  std::vector<int> fed(GENERATE(3, 20'000), 1);
  fed[2] = 5000;
  CHECK_ERROR(session.run({{ids, fed}}, {}, {step}), InvalidArgument, "lookup", "5000");
}

TEST_CASE("a gradient tells which op made it dense") {
  Graph graph;
  const Variable table = graph.variable<float>("table", {9, 2}, init::normal(1));
  const auto cause = [&](const Output& loss) { return gradients(loss, {table})[0].made_dense_by(); };
  const Output looked_up = reduce_sum(gather(table, {1, 1}));
  CHECK(!cause(looked_up));

  const auto [squares, line] = std::pair(square(table).named("penalty"), __LINE__);
  const std::optional<Node> penalty = cause(looked_up + reduce_sum(squares) + reduce_sum(gather(table, {2})));
  CHECK(penalty->name() == "penalty");
  CHECK(penalty->location().line == line);
  CHECK(cause(reduce_sum(gather(tanh(table), {1})))->op_type() == "Tanh");

  const Gradient sparse = gradients(looked_up, {table})[0];
  CHECK(!sparse.scaled(2).made_dense_by());
  CHECK(Gradient((sparse * 2).named("doubled")).scaled(3).made_dense_by()->name() == "doubled");
}

}  // namespace
}  // namespace symgrad::test
