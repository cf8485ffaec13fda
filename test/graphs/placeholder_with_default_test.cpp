#include "graph_text.hpp"

namespace symgrad::test {
namespace {

std::string with_default(const std::string& name, const std::string& usual, const std::string& shape = "",
                         const std::string& type = "DT_FLOAT") {
  return node(name, "PlaceholderWithDefault", {usual}, "",
              attr("dtype", "type: " + type) + attr("shape", "shape { " + shape + " }"));
}

TEST_CASE("a placeholder with a default has the shape that it declares, also after an export") {
  const std::string shape = GENERATE(dims({any, 2}), std::string("unknown_rank: true"));
  const Graph first = imported(number("row", 3, dims({1, 2})) + with_default("x", "row", shape));
  const Graph graph = GENERATE(false, true) ? import_graph_def(to_graph_def(first)) : first;
  const Output x = graph.output("x");
  CHECK(x.shape()[0] == any);
  const Output y = reduce_mean(square(x));
  const Outputs fetches = {y, gradients(y, {x})[0].dense()};
  Session session(graph, {.optimize = GENERATE(true, false)});
  const std::vector<Tensor> usual = session.run({}, fetches);
  check_close(usual[0], {9});
  check_close(usual[1], {3, 3});
  const std::vector<Tensor> fed = session.run({{x, Tensor::from<float>({1, 2, 3, 4}, {2, 2})}}, fetches);
  check_close(fed[0], {7.5});
  check_close(fed[1], {0.5, 1, 1.5, 2});
}

TEST_CASE("a default must fit the declared shape") {
  CHECK_ERROR(imported(number("row", 3, dims({1, 3})) + with_default("x", "row", dims({any, 2}))), InvalidArgument,
              "model.pbtxt", "\"x\"", "[?, 2]", "[1, 3]");
  const Graph graph = imported(shaped("open", "Placeholder", dims({any})) + with_default("x", "open", dims({2})));
  CHECK_ERROR(Session(graph).run({{graph.output("open"), {1, 2, 3}}}, {graph.output("x")}), InvalidArgument, "\"x\"");
}

TEST_CASE("a size or a bound with a default gives right values and gradients, fed or not") {
  Graph graph = imported(integers("two", {2}, {}) + with_default("n", "two", "", "DT_INT32"));
  const Output n = graph.output("n");
  const Output a = graph.placeholder<float>("a", {});
  const Output sum = reduce_sum(fill({n}, a));
  const auto holds = [&](const Outputs& c) { return c[0] < n; };
  const auto step = [&](const Outputs& c) { return Outputs{c[0] + 1, c[1] * a}; };
  const Output power = while_loop(holds, step, {graph.constant(Tensor::scalar(0)), ones_like(a)})[1];
  const Output all = stack({sum, gradients(sum, {a})[0].dense(), power, gradients(power, {a})[0].dense()});
  Session session(graph, {.optimize = GENERATE(true, false)});
  check_close(session.run({{a, 3}}, {all})[0], {6, 2, 9, 6});
  check_close(session.run({{a, 3}, {n, 4}}, {all})[0], {12, 4, 81, 108});
}

TEST_CASE("a training flag or a dropout rate with a default can be fed") {
  const std::string no =
      node("no", "Const", {}, "", attr("dtype", "type: DT_BOOL") + attr("value", "tensor { dtype: DT_BOOL }"));
  Graph graph =
      imported(no + with_default("training", "no", "", "DT_BOOL") + number("zero", 0) + with_default("rate", "zero"));
  const Output x = graph.constant(Tensor::from(std::vector<float>(100, 1), {100}));
  const bool is_flag = GENERATE(false, true);
  const Output y = is_flag ? layers::Dropout(0.5)(x, graph.output("training")) : dropout(x, graph.output("rate"));
  const Outputs fetches = {y, gradients(y, {x})[0].dense()};
  Session session(graph);
  session.initialize_variables();
  check_close(session.run({}, fetches)[1], Doubles(100, 1));
  const Feed feed = is_flag ? Feed{graph.output("training"), true} : Feed{graph.output("rate"), 0.5};
  const std::vector<Tensor> fed = session.run({feed}, fetches);
  const Doubles kept = doubles(fed[0]);
  CHECK(std::ranges::count(kept, 0) > 20);
  CHECK(std::ranges::count(kept, 0) + std::ranges::count(kept, 2) == 100);
  check_close(fed[1], kept);
}

TEST_CASE("a default that settles an axis is taken as it is, and other defaults stay open") {
  const Graph graph =
      imported(number("row", 3, dims({1, 2})) + with_default("x", "row", dims({any, 2})) + integers("one", {1}, {}) +
               with_default("axis", "one", "", "DT_INT32") + node("y", "ExpandDims", {"x", "axis"}));
  CHECK(graph.output("y").shape() == Shape{any, 1, 2});
}

}  // namespace
}  // namespace symgrad::test
