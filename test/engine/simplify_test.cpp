// What the target-independent passes leave of a graph.
#include <symgrad/autodiff/compiler/compile.hpp>
#include <symgrad/autodiff/compiler/simplify.hpp>
#include <symgrad/autodiff/graph/add_node.hpp>
#include <symgrad/autodiff/graph/core_ops.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

using OpNames = std::vector<std::string>;

struct Simplified {
  Graph graph;
  Outputs inputs;

  Output input(const Shape& shape) {
    return inputs.emplace_back(graph.placeholder<double>(fmt::format("x{}", inputs.size()), shape));
  }

  detail::Program program(const Output& result) const {
    detail::Request request = {{}, {detail::Handles::value(result)}, {}};
    std::vector<detail::ValueType> types;
    for (const Output& fed : inputs) {
      request.feeds.push_back(detail::Handles::value(fed));
      types.push_back(detail::type_of(fed));
    }
    return detail::simplify(detail::program_for(request, types).program, {});
  }

  // The ops that are left, in order, without placeholders and constants.
  OpNames ops(const Output& result) const {
    const detail::Program simplified = program(result);
    const detail::NeededNodes needed = detail::needed_nodes({simplified.graph, {}, simplified.results});
    OpNames names;
    for (const detail::NodeData& node : simplified.graph->nodes) {
      if (needed.contains(node) && !node.inputs.empty()) names.push_back(node.op->name);
    }
    return names;
  }

  // Also compares the values with those of a run without the passes.
  void check(const Output& result, const OpNames& expected) const {
    CHECK(ops(result) == expected);
    std::vector<Feed> feeds;
    for (const Output& fed : inputs) {
      Doubles values(fed.shape().elements());
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<double>(i + 99 * feeds.size()));
      feeds.push_back({fed, Tensor::from(values, fed.shape())});
    }
    const Tensor plain = Session(graph, {.optimize = false}).run(feeds, {result})[0];
    const Tensor optimized = Session(graph).run(feeds, {result})[0];
    CHECK(optimized.shape() == plain.shape());
    CHECK(doubles(optimized) == doubles(plain));
  }
};

TEST_CASE_METHOD(Simplified, "a transpose of a transpose cancels or merges") {
  const Output x = input({2, 3, 4});
  check(transpose(transpose(x)), {});
  check(transpose(x, {0, 1, -1}), {});
  check(transpose(transpose(x, {1, 2, 0}), {-1, 0, 1}), {});
  check(transpose(transpose(x, {1, 0, 2}), {0, 2, 1}), {"Transpose"});
  check(transpose(transpose(x, {0, 2, 1}), {1, 0, 2}), {"Transpose"});
  check(transpose(transpose(transpose(x, {1, 2, 0}), {1, 2, 0}), {1, 2, 0}), {});
  check(transpose(input({})), {});
}

TEST_CASE_METHOD(Simplified, "transposes sink through maps") {
  const std::vector<int> turn = {1, 2, 0};
  const Output a = transpose(input({2, 3, 4}), turn);
  const Output b = transpose(input({2, 3, 4}), {-2, -1, 0});
  const Output column = transpose(input({2, 1, 4}), turn);
  const Output scalar = input({});
  check(exp(a), {"Exp", "Transpose"});
  check(leaky_relu(a, 0.5), {"LeakyRelu", "Transpose"});
  check(cast<float>(a), {"Cast", "Transpose"});
  check(where(a > b, column, scalar), {"Greater", "SelectV2", "Transpose"});
  check(a + input({2}), {"Reshape", "Reshape", "AddV2", "Transpose"});
  check(transpose(tanh(a * b) - 2, {2, 0, 1}), {"Mul", "Tanh", "Sub"});
}

TEST_CASE_METHOD(Simplified, "transposes stay above a map whose operands lie differently") {
  const Output x = input({3, 3, 3});
  check(transpose(x) + x, {"Transpose", "AddV2"});
  const Output turned = transpose(x, {1, 2, 0});
  check(turned + transpose(x), {"Transpose", "Transpose", "AddV2"});
}

TEST_CASE_METHOD(Simplified, "transposed operands that do not fit are reported as the user has them") {
  const Output a = input({any, 3});
  const Output b = input({any, 3});
  CHECK(ops(exp(transpose(a))) == OpNames{"Exp", "Transpose"});
  const Output sum = transpose(a) + transpose(b);
  CHECK_ERROR(Session(graph).run({{a, Doubles(6)}, {b, Doubles(12)}}, {sum}), InvalidArgument, "[3, 2] and [3, 4]");
}

TEST_CASE_METHOD(Simplified, "a node that equals an earlier one is not copied") {
  const Output x = input({});
  Output sum = x;
  for (int i = 0; i < 50; ++i) sum += exp(x * x);
  CHECK(program(sum).graph->nodes.size() == 1 + 2 + 50);
}

TEST_CASE_METHOD(Simplified, "a program is simplified again only if that could change it") {
  const Output x = input({2});
  const detail::Program straight = program(unstack(x)[0]);
  CHECK(detail::simplify(straight, {}).graph == straight.graph);

  detail::Program grown = straight;
  grown.results = detail::add_node(*grown.graph, {&detail::identity_op(), grown.results});
  CHECK(detail::simplify(grown, {}).results[0].node->op->name == "Unpack");

  const auto step = [](const Outputs& carry, const Outputs& row) { return ScanResult{{carry[0] + row[0]}, carry}; };
  const detail::Program loop = program(scan(step, {0.0 * unstack(x)[0]}, {x}).carry[0]);
  CHECK(detail::simplify(loop, {}).graph != loop.graph);
}

TEST_CASE("a copy of a node does not share the symbols that its rule made up") {
  const OpDef op = {
      .name = "Some", .signature = "x: T -> y: T", .infer = [](InferContext& c) { c.set(0, {Extent::symbol()}); }};
  Graph graph;
  const detail::Value some = detail::Handles::value(apply_op(op, {graph.placeholder<float>("x", {4})})[0]);
  const detail::Value copy = detail::clone_node(detail::Handles::graph(graph), *some.node, some.node->inputs)[0];
  CHECK_FALSE(copy.type().shape == some.type().shape);
}

TEST_CASE("an elementwise op is checked again when its operands' types change") {
  Graph graph;
  const Output pair = graph.placeholder<float>("pair", {2});
  const Output row = graph.placeholder<float>("row", {3, 1});
  CHECK((pair + pair).shape() == Shape{2});
  CHECK((pair + row).shape() == Shape{3, 2});
  CHECK((pair + pair).shape() == Shape{2});
  CHECK_ERROR(pair + graph.placeholder<double>("wide", {2}), InvalidArgument, "the dtypes differ");
  const Output two = graph.constant(2);
  const Output three = graph.constant(3);
  CHECK(fill({two * two}, graph.constant(0.0F)).shape() == Shape{4});
  CHECK(fill({two * three}, graph.constant(0.0F)).shape() == Shape{6});
}

}  // namespace
}  // namespace symgrad::test
