// Restoring into a program that makes its optimizers in another order, or not all of them.
#include <map>

#include "all_optimizers.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

// Each player has a variable and an optimizer named after it. The optimizer's name stops at the first hyphen.
struct Players {
  Players(const std::string& kind, const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      const Variable w = graph.variable<double>(name, {}, init::constant(1));
      optimizers[name] = make_optimizer(kind, 0.01, {{"name", name.substr(0, name.find('-'))}});
      steps.emplace(name, optimizers[name]->minimize(square(w)));
    }
    session.initialize_variables();
  }
  void train(const std::string& name, int count) {
    for (int i = 0; i < count; ++i) session.run({}, {}, {steps.at(name)});
  }
  /// The player's variable after one more step, which depends on all of the optimizer's state.
  double next_value(const std::string& name) {
    train(name, 1);
    return session.read(graph.variable(name)).item<double>();
  }

  Graph graph;
  Session session{graph};
  std::map<std::string, std::unique_ptr<Optimizer>> optimizers;
  std::map<std::string, Operation> steps;
};

TEST_CASE("each optimizer gets its own state back, in whatever order they are made") {
  const std::string kind = GENERATE("Adam", "AdaMax", "Nadam", "AdamW");
  const TemporaryFolder folder;
  const std::vector<std::string> names = {"twin-a", "twin-b", "critic", "actor"};
  Players saved(kind, names);
  for (int i = 0; i < 4; ++i) saved.train(names[i], 1 + 5 * i);
  save_checkpoint(saved.session, folder / "state");
  Players resumed(kind, {"actor", "twin-a", "critic", "twin-b"});
  restore_checkpoint(resumed.session, folder / "state");
  for (const std::string& name : names) CHECK(resumed.next_value(name) == saved.next_value(name));
}

TEST_CASE("an optimizer takes no other one's state, unless it is told to") {
  const TemporaryFolder folder;
  Players saved("Adam", {"critic", "actor"});
  saved.train("critic", 9);
  saved.train("actor", 2);
  save_checkpoint(saved.session, folder / "state");
  const double next_of_actor = saved.next_value("actor");

  Players others("Adam", {"new", "actor"});
  CHECK_ERROR(restore_checkpoint(others.session, folder / "state"), InvalidArgument, "\"beta1_power\" of \"new\"");
  restore_checkpoint(others.session, folder / "state", {.allow_missing = true, .allow_unused = true});
  CHECK(others.next_value("new") == Players("Adam", {"new"}).next_value("new"));
  CHECK(others.next_value("actor") == next_of_actor);

  Players alone("Adam", {"actor"});
  restore_checkpoint(alone.session, folder / "state", {.allow_unused = true});
  CHECK(alone.next_value("actor") == next_of_actor);

  Players renamed("Adam", {"hero"});
  const auto as_actor = [](std::string name) {
    while (name.find("hero") != std::string::npos) name.replace(name.find("hero"), 4, "actor");
    return name;
  };
  restore_checkpoint(renamed.session, folder / "state", {.allow_unused = true, .name_in_file = as_actor});
  CHECK(renamed.next_value("hero") == next_of_actor);
}

TEST_CASE("slots are found by their role when two kinds of owner share a name") {
  const TemporaryFolder folder;
  const auto round_trip = [&](bool is_saving) {
    Graph graph;
    const Variable w = graph.variable<float>("w", {}, init::constant(3));
    std::optional<MovingAverage> averages;
    if (is_saving) averages.emplace(std::vector{w}, MovingAverageOptions{.name = "shadow"});
    const GradientAccumulator sums({{Output(w), w}}, {.weight = 2, .name = "shadow"});
    if (!is_saving) averages.emplace(std::vector{w}, MovingAverageOptions{.name = "shadow"});
    Session session = started(graph);
    if (is_saving) session.run({}, {}, {sums.add()});
    if (is_saving) save_checkpoint(session, folder / "state");
    if (!is_saving) restore_checkpoint(session, folder / "state");
    check_close(session.read(*sums.sum(w)), {6});
    check_close(session.read(*averages->average(w)), {3});
  };
  round_trip(true);
  round_trip(false);
}

}  // namespace
}  // namespace symgrad::test
