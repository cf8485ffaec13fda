// Against runs of TensorFlow, PyTorch and optax.
#include "all_optimizers.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

using nlohmann::json;

Tensor from_nested(const json& value) {
  const bool is_matrix = value[0].is_array();
  Doubles flat;
  for (const json& row : is_matrix ? value : json::array({value})) {
    for (const json& number : row) flat.push_back(number);
  }
  return Tensor::from(flat, is_matrix ? Shape{value.size(), value[0].size()} : Shape{value.size()});
}

struct PeerProblem {
  PeerProblem(const json& problem, bool is_sparse) : batches(problem["batches"]) {
    for (const auto& [name, value] : problem["variables"].items()) graph.variable(name, from_nested(value));
    const Output y = graph.placeholder<double>("y", {any, any});
    const Output x = is_sparse ? sparse_segment_mean(graph.output("emb"), graph.placeholder<int>("indices", {any}),
                                                     graph.placeholder<int>("segment_ids", {any}))
                               : graph.placeholder<double>("x", {any, 3});
    const Output product = matmul(x, graph.output("w"));
    loss = reduce_mean(square((is_sparse ? product : product + graph.output("b")) - y));
  }

  std::vector<Feed> feeds(int step) const {
    std::vector<Feed> all;
    for (const auto& [name, value] : batches[(step - 1) % batches.size()].items()) {
      const Tensor numbers = from_nested(value);
      all.push_back({graph.output(name), tensor_of(graph.output(name).dtype(), doubles(numbers), numbers.shape())});
    }
    return all;
  }

  Variable variable(const std::string& name) const {
    const std::vector<Variable> all = graph.variables();
    const auto found = std::ranges::find(all, name, &Variable::name);
    REQUIRE(found != all.end());
    return *found;
  }

  void check_values(const Session& session, const json& expected) const {
    for (const json& entry : expected) {
      INFO(entry["name"]);
      const json& value = entry["value"];
      const Doubles wanted = value.is_array() ? doubles(from_nested(value)) : Doubles{value.get<double>()};
      check_close(session.read(variable(entry["name"])), wanted, 1e-10, 1e-10);
    }
  }

  json batches;
  Graph graph;
  Output loss;
};

void check_names(const PeerProblem& problem, const Optimizer& optimizer, const json& peer) {
  std::vector<std::string> expected;
  if (peer["optimizer"] == "AdamW") expected = {"beta1_power", "beta2_power"};
  for (const json& entry : peer["after"][0]["optimizer_variables"]) {
    expected.push_back(entry["name"]);
    if (entry.contains("of") && !entry["of"].is_null())
      CHECK(optimizer.get_slot(problem.variable(entry["of"]), entry["slot"].get<std::string>())->name() ==
            expected.back());
  }
  if (peer["optimizer"] == "AdamW") std::ranges::sort(expected);
  std::vector<std::string> names;
  for (const Variable& variable : get_optimizer_variables(optimizer)) names.push_back(variable.name());
  CHECK(names == expected);
  CHECK(json(optimizer.get_slot_names()) == peer["slot_names"]);
}

TEST_CASE("every optimizer agrees with its peer in each variable, slot and name") {
  const json data = json::parse(gunzipped(data_path("optimizers/cases.json.gz")));
  REQUIRE(data["cases"].size() == 45);
  for (const json& peer : data["cases"]) {
    INFO(peer["id"]);
    const std::string kind = peer["optimizer"];
    json settings = peer["settings"];
    // Only these peers' sparse updates equal the dense update. TensorFlow's Nadam calls itself Adam.
    settings["lazy"] = kind != "Adam" && kind != "AdamW" && kind != "Lion";
    if (kind == "Nadam") settings["name"] = "Adam";
    const PeerProblem problem(data["problems"][peer["problem"].get<std::string>()], peer["problem"] == "sparse");
    const auto optimizer =
        make_optimizer(kind == "LazyAdam" ? "Adam" : kind, settings["learning_rate"].get<double>(), settings);
    const Operation train = optimizer->minimize(problem.loss);
    check_names(problem, *optimizer, peer);

    Session session = started(problem.graph);
    problem.check_values(session, peer.value("initial_optimizer_variables", json::array()));
    int step = 0;
    for (const json& after : peer["after"]) {
      Tensor loss;
      while (step < after["step"]) loss = session.run(problem.feeds(++step), {problem.loss}, {train})[0];
      check_close(loss, {after["loss_before_step"].get<double>()}, 1e-10, 1e-10);
      problem.check_values(session, after["variables"]);
      problem.check_values(session, after["optimizer_variables"]);
    }
  }
}

}  // namespace
}  // namespace symgrad::test
