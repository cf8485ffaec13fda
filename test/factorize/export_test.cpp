#include "matrices.hpp"

namespace symgrad::test {
namespace {

// TensorFlow runs the nodes whose shape alone symgrad reads, so those must not fail either.
TEST_CASE("the step by which an exported scan finds the shape of a stack solves a real system") {
  Graph graph;
  const Output a = graph.placeholder<double>("a", {any, any, 1, 1});
  const Output b = graph.placeholder<double>("b", {any, 1, 1});
  const auto step = [&](const Outputs&, const Outputs& x) { return ScanResult{.ys = {solve(x[0], b)}}; };
  const Output y = scan(step, {}, {a}).ys[0];
  const GraphDef file = to_graph_def(graph, {.outputs = {y}});
  const std::vector<GraphDef::NodeDef> nodes = file.nodes();
  const auto sample = std::ranges::find(nodes, "MatrixSolve", &GraphDef::NodeDef::op);
  REQUIRE(sample != nodes.end());

  const Graph imported = import_graph_def(file);
  const auto run = [&](const std::string& name, const Doubles& matrices) {
    const std::vector<Feed> feeds = {
        {imported.output("a"), tensor_of(DType::float64, matrices, {matrices.size(), 1, 1, 1})},
        {imported.output("b"), tensor_of(DType::float64, {8, 16}, {2, 1, 1})}};
    return doubles(Session(imported).run(feeds, {imported.output(name)})[0]);
  };
  CHECK(run(sample->name, {2, 4}) == Doubles{4, 8});
  CHECK(run(y.name(), {2, 4}) == Doubles{4, 8, 2, 4});
  CHECK(run(y.name(), {}).empty());
}

}  // namespace
}  // namespace symgrad::test
