#include <set>
#include <symgrad/interop/tensorflow/tensorflow_ops.hpp>
#include <symgrad/ops/elementwise/check.hpp>
#include <symgrad/ops/op_table.hpp>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("every op is TensorFlow's, has an expansion, or is lowered") {
  const std::set<std::string_view> lowered = {"After", "ApplyUpdate",    "If", "SparseApplyUpdate",
                                              "While", "ZeroInitializer"};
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

TEST_CASE("random ops in bodies come back from a file, frozen or not") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {2});
  const auto noisy = [&](const Outputs& c) { return Outputs{c[0] + 1 + random_uniform(graph, Shape{})}; };
  const auto step = [&](const Outputs& c, const Outputs& /*x*/) { return ScanResult{noisy(c), {}}; };
  const Output scanned = scan(step, recompute(noisy, {reduce_sum(x)}), {x}).carry[0];
  const Output y = while_loop([](const Outputs& c) { return c[0] < 100; }, noisy, {scanned})[0];
  Session original(graph);
  original.initialize_variables();
  for (const ExportOptions& options : {ExportOptions(), ExportOptions{.freeze = original}}) {
    const Graph copy = import_graph_def(to_graph_def(graph, options));
    Session session(copy);
    session.initialize_variables();
    const Outputs fetches = {copy.output(scanned.name()), copy.output(y.name())};
    const std::vector<Tensor> results = session.run({{copy.output("x"), {0.F, 0.F}}}, fetches);
    check_close(results[0], {4.5}, 0, 1.5);
    check_close(results[1], {101}, 0, 1);
  }
}

TEST_CASE("checks are written, those in bodies and a loop's max_iterations too") {
  Graph graph;
  const Output n = graph.placeholder<float>("n", {});
  const Output lengths = graph.placeholder<float>("lengths", {any});
  const auto holds = [&](const Outputs& c) { return c[0] < n; };
  const auto step = [](const Outputs& c) { return Outputs{c[0] + 1}; };
  const auto dropped = [&] { return Outputs{dropout(n, n)}; };
  const auto counted = [&] { return while_loop(holds, step, {n * 0}, {.max_iterations = 3}); };
  const Output y = cond(n < 0, dropped, counted)[0];
  const Output z = detail::checked(lengths, lengths > 0, "too short");
  const Graph copy = import_graph_def(to_graph_def(graph));
  Session session(copy, {.optimize = GENERATE(true, false)});
  const auto y_at = [&](float fed) { return session.run({{copy.output("n"), fed}}, {copy.output(y.name())})[0]; };
  CHECK(y_at(3).item<float>() == 3);
  CHECK_ERROR(y_at(4), InvalidArgument, "max_iterations, 3 steps");
  CHECK_ERROR(y_at(-1), InvalidArgument, "rate of dropout");
  CHECK_ERROR(session.run({{copy.output("lengths"), {1.F, 0.F}}}, {copy.output(z.name())}), InvalidArgument,
              "too short");
}

}  // namespace
}  // namespace symgrad::test
