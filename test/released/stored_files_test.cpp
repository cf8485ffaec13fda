// Files that released builds wrote must open whole. test/data/released/README.md says how they were made.
#include <cstdlib>

#include "models.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

std::filesystem::path stored(const std::string& name) { return data_path("released/4ec5436/" + name); }

// A table of SparseTraining whose touched rows hold `of_gradient` of theirs.
Doubles table_with(double background, const std::function<double(double)>& of_gradient) {
  Doubles table(80, background);
  table[6] = table[7] = of_gradient(2);
  table[60] = table[61] = of_gradient(1);
  return table;
}

// What each variable holds after that many steps of its optimizer, by the formulas.
void check_sparse_training(const Session& session, int critic_steps, int other_steps) {
  const auto check = [&](const std::string& name, const Doubles& expected) {
    INFO(name);
    check_close(session.read(session.graph().variable(name)), expected, 1e-12);
  };
  const auto check_adam = [&](const std::string& name, const std::string& suffix, double beta1, int steps) {
    const auto weight = [&](double g) {
      double x = 1;
      for (int t = 1; t <= steps; ++t) x -= 0.1 * g / (g + 1e-8 / std::sqrt(1 - std::pow(0.999, t)));
      return x;
    };
    check(name, table_with(1, weight));
    check(name + "/" + name, table_with(0, [&](double g) { return g * (1 - std::pow(beta1, steps)); }));
    check(name + "/" + name + "_1", table_with(0, [&](double g) { return g * g * (1 - std::pow(0.999, steps)); }));
    check("beta1_power" + suffix, {std::pow(beta1, steps + 1)});
    check("beta2_power" + suffix, {std::pow(0.999, steps + 1)});
  };
  check_adam("critic", "", 0.9, critic_steps);
  check_adam("actor", "_1", 0.5, other_steps);
  check("table/Adagrad", table_with(0.25, [&](double g) { return 0.25 + other_steps * g * g; }));
  check("table", table_with(1, [&](double g) {
          double x = 1;
          for (int t = 1; t <= other_steps; ++t) x -= 0.5 * g / std::sqrt(0.25 + t * g * g);
          return x;
        }));
}

TEST_CASE("a released checkpoint with packed slots restores, and training goes on") {
  const SparseTraining model;
  Session session(model.graph);
  restore_checkpoint(session, stored("packed_slots.safetensors"));
  check_sparse_training(session, 2, 1);
  for (const StateReport& report : {state_report(session), state_report(stored("packed_slots.safetensors"))}) {
    const StateEntry& slot = report.at("table/Adagrad");
    CHECK(std::tie(slot.owner, slot.slot, slot.of) == std::tuple("Adagrad", "accumulator", "table"));
    CHECK(slot.rows_touched == 2);
    CHECK(report.at("beta1_power_1").owner == "actor");
  }
  session.run({}, {}, model.steps);
  check_sparse_training(session, 3, 2);
}

TEST_CASE("a released checkpoint with every kind of state resumes as if it had never stopped") {
  const AllState model;
  Session resumed(model.graph), unbroken(model.graph);
  restore_checkpoint(resumed, stored("all_state.safetensors"));
  for (const auto& [name, tensor] : read_safetensors(stored("all_state.safetensors")).tensors) {
    INFO(name);
    CHECK(doubles(resumed.read(model.graph.variable(name))) == doubles(tensor));
  }
  unbroken.initialize_variables();
  model.train(unbroken);
  model.train(unbroken);
  model.train(resumed);
  CHECK(resumed.read(global_step(model.graph)).item<std::int64_t>() == 4);
  for (const Variable& variable : model.graph.variables()) {
    INFO(variable.name());
    check_close(resumed.read(variable), doubles(unbroken.read(variable)), 1e-10, 1e-14);
  }
}

TEST_CASE("a released graph with loops, a branch and their gradient runs") {
  const Graph graph = import_graph_def(read_graph_def(stored("loops.pb")));
  const Output x = graph.output("x");
  const std::vector<Tensor> results = Session(graph).run(
      {{x, 3}, {graph.output("terms"), {1, -5, 2, 4}}},
      {graph.output("grown"), graph.output("sums"), graph.output("slope"), gradients(graph.output("slope"), {x})[0]});
  // grown is 8 x, and the sums are 1, 1, x + 2 and x² + 2 x + 4.
  CHECK(doubles(results[0]) == Doubles{24});
  CHECK(doubles(results[1]) == Doubles{1, 1, 5, 19});
  CHECK(doubles(results[2]) == Doubles{17});
  CHECK(doubles(results[3]) == Doubles{2});
}

TEST_CASE("a released graph in text form keeps its variable and its loop") {
  const Graph graph = import_graph_def(read_graph_def(stored("loop_and_variable.pbtxt")));
  Session session(graph);
  session.initialize_variables();
  Callable grow = session.prepare({graph.output("x")}, {graph.output("grown")});
  CHECK(grow(3)[0].item<double>() == 24);
  session.write(graph.variable("factor"), 5);
  CHECK(grow(3)[0].item<double>() == 75);
}

TEST_CASE("a released dump has each value of a loop, each debug op, its graph and its metadata") {
  const TemporaryFolder folder;
  const std::string unpack =
      fmt::format("tar -xf '{}' -C '{}'", stored("dump.tar.gz").string(), folder.path().string());
  REQUIRE(std::system(unpack.c_str()) == 0);
  const debug::DebugDumpDir dump(folder / "dump");
  const auto values_of = [&](const char* node, const char* debug_op) {
    Doubles all;
    for (const debug::DumpedTensor& tensor : dump.get_tensors(node, 0, debug_op)) {
      std::ranges::copy(doubles(std::get<Tensor>(tensor)), std::back_inserter(all));
    }
    return fmt::format("{}", Tensor::from(all));
  };
  CHECK(dump.dumped_tensor_data().size() == 15);
  for (const debug::DebugTensorDatum& datum : dump.dumped_tensor_data()) {
    CHECK(std::holds_alternative<Tensor>(datum.get_tensor()));
  }
  CHECK(values_of("factor", "DebugIdentity") == "[2]");
  CHECK(values_of("next", "DebugIdentity") == "[6, 12, 24]");
  CHECK(values_of("scope/logarithms", "DebugNanCount") == "[1]");
  CHECK(values_of("scope/logarithms", "DebugNumericSummary") == "[1, 3, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 2, 1, 3]");
  CHECK(dump.find(debug::has_inf_or_nan).at(0).watch_key() == "scope/logarithms:0:DebugIdentity");
  CHECK_THAT(dump.core_metadata().at(0), ContainsSubstring("\"global_step\":7"));

  const std::vector<GraphDef::NodeDef> nodes =
      debug::reconstruct_non_debug_graph_def(dump.partition_graph().value()).nodes();
  const auto logarithms = std::ranges::find(nodes, "scope/logarithms", &GraphDef::NodeDef::name);
  REQUIRE(logarithms != nodes.end());
  CHECK(logarithms->op == "Log");
  CHECK(logarithms->input == std::vector<std::string>{"terms"});
}

}  // namespace
}  // namespace symgrad::test
