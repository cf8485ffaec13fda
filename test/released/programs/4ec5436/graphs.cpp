// Graphs, their handles, and the types that op functions take.
#include "check.hpp"

namespace program {
namespace {

sg::Output doubled(sg::Input x) { return 2 * x; }

void use_inputs() {
  sg::Graph graph(sg::GraphOptions{7});
  const sg::Variable v = given(graph, {1, 2});
  expect(doubled(v) + Doubles{1, 1} + sg::Tensor::scalar(1.0), {4, 6});
  expect(v * sg::Input({0.5, 2.0}), {0.5, 4});

  sg::Input number = 3;
  const sg::Input copy = number;
  number = v;
  expect(copy.dtype() == sg::DType::int32 && contains(copy.location().file, "graphs.cpp"));
  expect(number.output(), {1, 2});
  expect(copy.output_like(v).dtype() == sg::DType::float64 && copy.output_in(graph).dtype() == sg::DType::int32);
  expect(copy.output_in(graph, sg::DType::float32), {3});

  sg::Inputs list;
  list.push_back(v);
  expect(list.size() == 1 && list.end() - list.begin() == 1 && list[0].dtype() == sg::DType::float64);
  expect(list.graph() == graph && list.outputs().size() == 1);
  expect(sg::Inputs(std::vector<sg::Input>{v, 1.0}).size() == 2 && sg::Inputs(graph.variables()).size() == 1);
  expect(sg::ShapeInput({sg::dim(v, 0), 4}).output_in(graph), {2, 4});
}

}  // namespace

void use_graphs() {
  use_inputs();

  sg::Graph graph({.seed = 1});
  const sg::Output x = graph.placeholder<float>("x", {sg::any, 2});
  const int line = __LINE__ + 1;
  const sg::Output product = sg::matmul(x, graph.placeholder("y", sg::DType::float32, {3, 2}), {false, true});
  const sg::Initializer sevens = [](sg::Graph& g, const sg::Shape& shape, sg::DType dtype) {
    return sg::fill(shape, sg::cast(g.constant(7), dtype));
  };
  sg::Variable w, frozen;
  {
    sg::Graph::NameScope first = graph.scope("model");
    const auto moved = std::move(first);
    w = graph.variable<float>("w", {2}, sevens);
    frozen = graph.variable("frozen", sg::DType::float64, {}, sevens, {.trainable = false});
    expect(product.named("product").name() == "model/product:0");
  }
  graph.variable("last", sg::Tensor::scalar(1.0F), sg::VariableOptions{false});
  expect(w, {7, 7});
  expect(graph.constant(sg::Tensor::from<int>({4, 5})), {4, 5});
  expect(names_of(graph.variables()) == Strings{"model/w", "model/frozen", "last"});
  expect(graph.trainable_variables() == std::vector{w} && graph.variable("model/w") == w && w != frozen);
  expect(w.trainable() && w.graph() == graph && w.dtype() == sg::DType::float32 && w.shape() == sg::Shape{2});
  const std::unordered_map<sg::Variable, int> numbers = {{w, 1}, {frozen, 2}};
  expect(numbers.at(frozen) == 2 && graph != sg::Graph());

  sg::Output found;
  found = graph.output("model/product");
  expect(found.graph() == graph && found.slot() == 0 && found.dtype() == x.dtype());
  expect(found.shape() == sg::Shape{sg::any, 3});
  const sg::Node node = found.node();
  const sg::Operation operation = found;
  expect(node == operation && node == graph.node("model/product") && node.graph() == graph);
  expect(node.name() == "model/product" && node.op_type() == "MatMul" && node.op().name == "MatMul");
  expect(node.inputs()[0].name() == "x:0" && node.outputs().size() == 1 && node.control_inputs().empty());
  expect(node.location().line == line && node.attr<bool>("transpose_b"));
  expect(std::ranges::count(graph.nodes(), "MatMul", &sg::Node::op_type) == 1);
  expect(std::ranges::count(graph.nodes(), "x", &sg::Node::name) == 1);
  expect(std::ranges::count(node.inputs(), "y:0", &sg::Output::name) == 1);

  std::ostringstream text;
  text << x << w << node << graph;
  expect(text.str() == fmt::format("{}{}{}{}", x, w, node, graph));
  expect(text.str() == sg::to_string(x) + sg::to_string(w) + sg::to_string(node) + sg::to_string(graph));
  expect(sg::to_string(x) == "float32[?, 2] \"x:0\"");
  expect_error<sg::NotFound>([&] { graph.output("absent"); });
  expect_error<sg::InvalidArgument>([&] { graph.placeholder<float>("x", {}); });
  expect_error<sg::InvalidArgument>([&] { sg::matmul(x, x.graph().constant(sg::Tensor::from<float>({1}, {1, 1}))); });
}

}  // namespace program
