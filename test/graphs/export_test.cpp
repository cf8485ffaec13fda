#include <set>
#include <symgrad/ops/formats/tensorflow_ops.hpp>
#include <symgrad/ops/op_table.hpp>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("every op is TensorFlow's, has an expansion, or is lowered") {
  const std::set<std::string_view> lowered = {"ApplyUpdate", "If", "SparseApplyUpdate", "While", "ZeroInitializer"};
  for (const auto& [name, op] : detail::standard_ops().all()) {
    INFO(name);
    CHECK((detail::tensorflow_has(name) || op->expand || lowered.contains(name)));
  }
}

TEST_CASE("an exported training step trains as the original does, also after a second round") {
  const bool lazy = GENERATE(false, true);
  Graph graph({.seed = 3});
  const Output ids = graph.placeholder<int>("ids", {any});
  const Variable table = graph.variable<float>("table", {6, 4}, init::normal(1));
  const Variable w = graph.variable<float>("w", {4, 3}, init::glorot_uniform());
  const Variable steps = graph.variable("steps", Tensor::scalar(0));
  const Output loss = reduce_mean(square(gelu(matmul(dropout(gather(table, ids), 0.25), w)) - 1)).named("loss");
  (void)group({Adam({.learning_rate = 0.1, .lazy = lazy}).minimize(loss), assign_add(steps, 1)}, "train");
  const auto losses_of = [](const Graph& each) {
    Session session(each);
    session.initialize_variables();
    Doubles losses;
    for (int step = 0; step < 4; ++step) {
      const std::vector<Feed> feeds = {{each.output("ids"), {step, 5, step / 2}}};
      losses.push_back(session.run(feeds, {each.output("loss")}, {each.node("train")})[0].item<float>());
    }
    CHECK(session.run({}, {each.output("steps")})[0].item<int>() == 4);
    return losses;
  };
  const Graph once = import_graph_def(to_graph_def(graph));
  check_close(losses_of(once), losses_of(graph), 1e-5);
  check_close(losses_of(import_graph_def(to_graph_def(once))), losses_of(graph), 1e-5);
}

TEST_CASE("names that TensorFlow refuses are changed, and no other name gives way") {
  Graph graph;
  const Output odd = graph.constant(Tensor::scalar(1.0F)).named("my value");
  const Output plain = (-odd).named("my_value");
  exp(plain).named("_hidden");
  const std::vector<GraphDef::NodeDef> nodes = to_graph_def(graph).nodes();
  CHECK(nodes.at(0).name == "my_value_1");
  CHECK(nodes.at(1).name == "my_value");
  CHECK(nodes.at(1).input.at(0) == "my_value_1");
  CHECK(nodes.at(2).name == "node_hidden");
  CHECK(to_graph_def(graph, {.outputs = {plain}}).nodes().size() == 2);
}

TEST_CASE("a user's op is written as its expansion, and refused if it has none") {
  OpDef cube = {.name = "Cube", .signature = "x: T -> y: T", .infer = same_as_input};
  Graph graph;
  apply_op(cube, {graph.constant(Tensor::scalar(2.0F))}, {}, "cubed");
  CHECK_ERROR(to_graph_def(graph), InvalidArgument, "Cube \"cubed\"", "export_test.cpp", "no expansion");
  cube.expand = [](const Node& node) { return Outputs{square(node.inputs()[0]) * node.inputs()[0]}; };
  const Graph again = import_graph_def(to_graph_def(graph));
  CHECK(Session(again).run({}, {again.output("cubed")})[0].item<float>() == 8);
}

}  // namespace
}  // namespace symgrad::test
