#include "all_optimizers.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("a report has the statistics of each variable") {
  Graph graph;
  graph.variable("odd", Tensor::from<double>({-3e200, 0, 4e200, INFINITY, -INFINITY, NAN}, {2, 3}));
  graph.variable("void\x1b[2J", Tensor::from<float>({NAN}, {1}));
  graph.variable<int>("count", {70'000}, init::constant(2));
  const StateReport report = state_report(started(graph));
  const Summary odd = report.at("odd").summary;
  check_close({odd.minimum, odd.maximum, odd.mean, odd.norm}, {-3e200, 4e200, 1e200 / 3, 5e200}, 1e-14);
  CHECK(std::tuple(odd.zeros, odd.infinities, odd.nans, report.at("odd").bytes) == std::tuple(1, 2, 1, 48));
  CHECK(odd.histogram == std::vector<std::int64_t>{1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1});
  CHECK(report.at("count").summary.histogram == std::vector<std::int64_t>{70'000});
  CHECK(report.at("count").rows_touched == 0);
  CHECK_ERROR(report.at("even"), NotFound, "even");

  CHECK_THAT(fmt::format("{}", report), ContainsSubstring("with inf or NaN: odd, \"void\\x1b[2J\""));
  CHECK_THAT(to_string(report), ContainsSubstring("▁·····▁········▁"));
  const auto json = nlohmann::json::parse(to_json(report));
  CHECK(json["entries"][1]["maximum"] == 4e200);
  CHECK(json["entries"][2]["mean"].is_null());
}

TEST_CASE("a report groups slots, counts touched rows, and compares") {
  Graph graph;
  const Variable table = graph.variable<float>("table", {100, 2}, init::uniform(1, 2));
  graph.variable<float>("frozen", {3}, init::normal(1));
  const Operation train = Adam({.learning_rate = 0.5}).minimize(reduce_sum(gather(table, {7, 7, 99})));
  Session session = started(graph);
  const TemporaryFolder folder;
  save_checkpoint(session, folder / "before");
  const double norm_before = state_report(session).at("table").summary.norm;
  session.run({}, {}, {train});
  graph.variable("late", Tensor::scalar(1));
  session.initialize_variables();
  save_checkpoint(session, folder / "after");

  const StateReport report = state_report(folder / "after", {.diff = folder / "before"});
  CHECK(to_json(report) == to_json(state_report(session, {.diff = folder / "before"})));
  std::vector<std::string> names;
  for (const StateEntry& entry : report.entries) names.push_back(entry.name);
  CHECK(names == std::vector<std::string>{"frozen", "late", "table", "table/Adam", "table/Adam_1", "beta1_power",
                                          "beta2_power"});
  CHECK(report.at("table/Adam_1").slot == "v");
  CHECK(report.at("table").rows_touched == 2);
  CHECK(!report.at("frozen").rows_touched);
  const StateChange change = *report.at("table").change;
  check_close({change.norm, change.largest, change.relative}, {1, 0.5, 1 / norm_before}, 1e-4);
  CHECK(std::pair(change.elements, change.rows) == std::pair<std::int64_t, std::int64_t>(4, 2));
  CHECK_THAT(to_string(report), ContainsSubstring("unchanged: frozen\nonly here: late"));
  CHECK(state_report(folder / "before", {.diff = folder / "after"}).only_in_other == std::vector<std::string>{"late"});
}

}  // namespace
}  // namespace symgrad::test
