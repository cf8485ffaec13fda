#include <symgrad/interop/tensorflow/differentiate.hpp>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

// Within 1e-5 of the largest expected element.
void check_like(const Tensor& actual, const Tensor& expected) {
  REQUIRE(actual.shape() == expected.shape());
  double largest = 0;
  for (const double value : doubles(expected)) largest = std::max(largest, std::abs(value));
  check_close(actual, doubles(expected), 0, 1e-5 * largest);
}

void check_model(std::filesystem::path path) {
  const GraphDef file = read_graph_def(path);
  const auto inputs = read_safetensors(std::filesystem::path(path).replace_extension(".inputs.safetensors")).tensors;
  const auto expected = read_safetensors(path.replace_extension(".expected.safetensors")).tensors;
  const std::map<std::string, Shape> ranks = {{"x", std::vector<std::int64_t>(inputs.at("x").shape().rank(), any)}};
  for (const bool through_file : {false, true}) {
    ImportOptions options = {.shapes = ranks, .outputs = {"output", "loss"}};
    if (through_file) options.outputs.emplace_back("gradients/x");
    const Graph graph = import_graph_def(
        through_file ? detail::differentiate(file, {.of = "loss", .wrt = {"x"}, .shapes = ranks}) : file, options);
    const Output loss = graph.output("loss");
    const Output slope = through_file ? graph.output("gradients/x") : gradients(loss, {graph.output("x")})[0].dense();
    std::vector<Feed> feeds;
    for (const auto& [name, tensor] : inputs) feeds.push_back({graph.output(name), tensor});
    Session session(graph);
    session.initialize_variables();
    const std::vector<Tensor> results = session.run(feeds, {graph.output("output"), loss, slope});
    check_like(results[0], expected.at("output"));
    check_like(results[1], expected.at("loss"));
    check_like(results[2], expected.at("gradients/x"));
  }
}

TEST_CASE("frozen models match TensorFlow in outputs and input gradients, also through a file") {
  int models = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data_path("frozen"))) {
    if (entry.path().extension() != ".pb") continue;
    INFO(entry.path().filename());
    CHECK_NOTHROW(check_model(entry.path()));
    ++models;
  }
  CHECK(models == 26);
}

TEST_CASE("thawed weights train, and freeze again") {
  const auto is_dense_weight = [](const std::string& name) {
    return name.find("/dense") != std::string::npos && name.ends_with("/resource");
  };
  const Graph graph = import_graph_def(read_graph_def(data_path(GENERATE("frozen/lstm.pb", "frozen/lstm_loop.pb"))),
                                       {.thaw = is_dense_weight});
  REQUIRE(graph.trainable_variables().size() == 2);
  const Output loss = graph.output("loss");
  const Operation train = GradientDescent({.learning_rate = 0.02}).minimize(loss);
  std::mt19937 random(1);
  const Tensor x = random_tensor(random, DType::float32, {3, graph.output("x").shape()[1], 3});
  Session session(graph);
  session.initialize_variables();
  const float first = session.run({{graph.output("x"), x}}, {loss}, {train})[0].item<float>();
  const Tensor second = session.run({{graph.output("x"), x}}, {loss})[0];
  CHECK(second.item<float>() < first);

  const Graph again = import_graph_def(to_graph_def(graph, {.outputs = {loss}, .freeze = session}));
  CHECK(again.variables().empty());
  check_like(Session(again).run({{again.output("x"), x}}, {again.output("loss")})[0], second);
  CHECK_ERROR(to_graph_def(graph, {.freeze = session}), InvalidArgument, "cannot write a variable", "outputs");
}

}  // namespace
}  // namespace symgrad::test
