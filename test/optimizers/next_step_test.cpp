#include "all_optimizers.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

double relative_change(const Doubles& before, const Doubles& after) {
  double change = 0;
  double size = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    change += (after[i] - before[i]) * (after[i] - before[i]);
    size += before[i] * before[i];
  }
  return std::sqrt(change / size);
}

TEST_CASE("with a batch, the report has the step that every optimizer then takes") {
  for (const std::string& kind : all_optimizer_names) {
    for (const bool lazy : {false, true}) {
      INFO(kind << (lazy ? ", lazy" : ""));
      const BagModel model(DType::float64, 0.3);
      const Output rate = schedule::cosine_decay(global_step(model.graph), {0.1, 20});
      const auto optimizer = make_optimizer(kind, rate, {{"lazy", lazy}});
      const Operation train =
          count_step(optimizer->apply_gradients(clip_by_global_norm(optimizer->compute_gradients(model.loss), 0.5)));
      Session session = started(model.graph);
      for (int step = 0; step < 3; ++step) session.run(model.batch(step), {}, {train});
      const StateReport report = state_report(session, {.batch = model.batch(3)});
      const Doubles table = doubles(session.read(model.table));
      const Doubles weight = doubles(session.read(model.weight));
      session.run(model.batch(3), {}, {train});
      check_close({report.at("table").next_step.relative.value(), report.at("weight").next_step.relative.value()},
                  {relative_change(table, doubles(session.read(model.table))),
                   relative_change(weight, doubles(session.read(model.weight)))},
                  1e-9);
    }
  }
}

// Two rows of a table have had the gradient 2, four times. The table is too long to be processed in one piece.
struct SteadyGradient {
  SteadyGradient(const std::string& kind, const nlohmann::json& settings) {
    const Output loss = reduce_sum(gather(table, {0, 19'999})) * factor;
    train = make_optimizer(kind, 0.1, settings)->minimize(loss);
    session.initialize_variables();
    for (int i = 0; i < 4; ++i) session.run({{factor, 2}}, {}, {*train});
  }

  Graph graph;
  Session session{graph};
  Variable table = graph.variable<double>("table", {20'000, 3}, init::constant(1));
  Output factor = graph.placeholder<double>("factor", {});
  std::optional<Operation> train;
};

TEST_CASE("without a batch, it has the step for a zero gradient, and so does a checkpoint") {
  const TemporaryFolder folder;
  for (const std::string& kind : all_optimizer_names) {
    INFO(kind);
    SteadyGradient run(kind, nlohmann::json::object());
    const StateReport report = state_report(run.session);
    save_checkpoint(run.session, folder / "state");
    StateReport recorded = report;
    for (StateEntry& entry : recorded.entries) {
      if (kind == "Muon" || kind == "Adafactor") entry.next_step.relative.reset();
    }
    CHECK(to_json(state_report(folder / "state")) == to_json(recorded));
    const Doubles before = doubles(run.session.read(run.table));
    run.session.run({{run.factor, 0}}, {}, {*run.train});
    const double change = relative_change(before, doubles(run.session.read(run.table)));
    CHECK(report.at("table").next_step.relative.has_value() == (change > 0));
    check_close({report.at("table").next_step.relative.value_or(0)}, {change}, 1e-9);
  }
}

TEST_CASE("the effective rate is that of each optimizer's formula") {
  const auto rate_of = [](const std::string& kind, const nlohmann::json& settings = nlohmann::json::object()) {
    return state_report(SteadyGradient(kind, settings).session).at("table").next_step.effective_rate;
  };
  const double adam_root = std::sqrt(0.999 * 4 * (1 - std::pow(0.999, 4)) / (1 - std::pow(0.999, 5)));
  const double adam = 0.1 / (1 - std::pow(0.9, 5)) / adam_root;
  const double rms = 0.9 * (4 - 3 * std::pow(0.9, 4));
  const std::map<std::string, double> rates = {{"GradientDescent", 0.1},
                                               {"Momentum", 1},
                                               {"Adagrad", 0.1 / std::sqrt(16.1)},
                                               {"RMSProp", 0.1 / std::sqrt(rms)},
                                               {"Adam", adam},
                                               {"AdamW", adam},
                                               {"Nadam", adam},
                                               {"AdaMax", 0.1 / (1 - std::pow(0.9, 5)) / (0.999 * 2)},
                                               {"Ftrl", 0.1 / std::sqrt(16.1)},
                                               {"Muon", 0.1 * std::sqrt(20'000 / 3.0)}};
  for (const auto& [kind, rate] : rates) {
    INFO(kind);
    check_close({rate_of(kind).value_or(0)}, {rate}, 1e-6);
  }
  check_close({rate_of("RMSProp", {{"momentum", 0.5}}).value_or(0)}, {2 * rates.at("RMSProp")}, 1e-6);
  check_close({rate_of("Adam", {{"steps_per_variable", true}}).value_or(0)}, {adam}, 1e-6);
  check_close({rate_of("Adafactor").value_or(0)}, {0.1}, 1e-2);
  CHECK(rate_of("Adadelta") > 0);
  CHECK(!rate_of("Lion"));
}

TEST_CASE("a fed learning rate needs a batch, which changes nothing") {
  Graph graph;
  const Variable w = graph.variable<float>("w", {2}, init::constant(4));
  const Output rate = graph.placeholder<float>("rate", {});
  const Output x = graph.placeholder<float>("x", {});
  const Variable calls = graph.variable<int>("calls", {}, init::zeros());
  (void)GradientDescent({rate}).minimize(reduce_sum(w * with_effects(x, {assign_add(calls, 1)})));
  const Session session = started(graph);
  CHECK_THAT(to_string(state_report(session)), !ContainsSubstring("next step"));
  const StateReport report = state_report(session, {.batch = {{rate, 0.5}, {x, 2}}});
  CHECK_THAT(to_string(report), ContainsSubstring("next step  effective rate"));
  CHECK_THAT(to_string(report), ContainsSubstring("     0.25             0.5"));
  CHECK(nlohmann::json::parse(to_json(report))["entries"][1]["next_step"]["relative"] == 0.25);
  CHECK(session.read(calls).item<int>() == 0);
  CHECK_THROWS_WITH(state_report(session, {.batch = {{rate, 0.5}}}), ContainsSubstring("\"x\""));

  const TemporaryFolder folder;
  save_checkpoint(session, folder / "state");
  CHECK_ERROR(state_report(folder / "state", {.batch = {{x, 1}}}), InvalidArgument, "needs a Session");
}

TEST_CASE("a checkpoint is saved although no step could follow") {
  Graph graph;
  const Variable w = graph.variable<float>("w", {2}, init::constant(4));
  (void)Ftrl({graph.variable<float>("rate", {}, init::zeros())}).minimize(reduce_sum(w));
  const TemporaryFolder folder;
  save_checkpoint(started(graph), folder / "state");
  CHECK(!state_report(folder / "state").at("w").next_step.relative);
}

TEST_CASE("a structured binding has the ten fields of an entry") {
  StateEntry entry = {"w", "", "", "", DType::float32, {2}, 8, {}};
  auto& [name, owner, slot, of, dtype, shape, bytes, summary, rows_touched, change] = entry;
  bytes = 9;
  CHECK(entry.bytes == 9);
  const auto [moved_name, b, c, d, e, f, g, h, i, j] = std::move(entry);
  CHECK(moved_name == "w");
}

}  // namespace
}  // namespace symgrad::test
