// NumPy's functions on arrays, and brackets.
#include <numeric>
#include <support/numbers.hpp>

namespace symgrad::test {
namespace {

using Longs = std::vector<std::int64_t>;

/// 1, 2, 3 and so on.
Tensor counting(const Shape& shape) {
  Doubles values(shape.elements());
  std::iota(values.begin(), values.end(), 1);
  return Tensor::from(values, shape);
}

/// Checks `function` and its gradients on operands that hold 1, 2, 3..., with known and then unknown extents.
void check_function(const std::function<Output(const Outputs&)>& function, const std::vector<Shape>& shapes,
                    const Shape& shape, const Doubles& expected) {
  std::vector<Tensor> tensors;
  for (const Shape& each : shapes) tensors.push_back(counting(each));
  for (const bool is_known : {true, false}) {
    CAPTURE(shape, expected, is_known);
    Graph graph;
    Outputs operands;
    std::vector<Feed> feeds;
    for (const Tensor& tensor : tensors) {
      const Shape declared = is_known ? tensor.shape() : Shape(Longs(tensor.shape().rank(), any));
      operands.push_back(graph.placeholder<double>(fmt::format("x{}", operands.size()), declared));
      feeds.emplace_back(operands.back(), tensor);
    }
    const Output y = function(operands);
    if (is_known) CHECK(y.shape() == shape);
    for (const bool optimize : {true, false}) {
      const Tensor result = Session(graph, {.optimize = optimize}).run(feeds, {y})[0];
      CHECK(result.shape() == shape);
      check_close(result, expected, 1e-14);
    }
  }
  if (expected.empty()) return;
  CHECK(check_gradient(function, tensors).passed);
  Graph graph;
  Outputs twice;
  for (const Tensor& tensor : tensors) twice.push_back(stack({graph.constant(tensor), tensor}));
  const Output rows = vmap([&](const Outputs& row) { return Outputs{function(row)}; }, twice)[0];
  check_close(Session(graph).run({}, {rows[1]})[0], expected, 1e-14);
}

Tensor value_of(const Output& y) { return Session(y.graph()).run({}, {y})[0]; }

using X = const Outputs&;

TEST_CASE("matmul takes vectors") {
  const auto product = [](X x) { return matmul(x[0], x[1]); };
  check_function(product, {{3}, {3}}, {}, {14});
  check_function(product, {{2, 3}, {3}}, {2}, {14, 32});
  check_function(product, {{2}, {2, 3}}, {3}, {9, 12, 15});
  check_function(product, {{2, 1, 2}, {2}}, {2, 1}, {5, 11});
  check_function(product, {{2}, {2, 2, 1}}, {2, 1}, {5, 11});
  check_function([](X x) { return matmul(x[0], x[1], {true, true}); }, {{2, 3}, {2}}, {3}, {9, 12, 15});
  check_function([](X x) { return matmul(x[0], x[1], {true, true}); }, {{3}, {2, 3}}, {2}, {14, 32});
  check_function([](X x) { return matmul(x[0], {0.1, 1.0}); }, {{1, 2}}, {1}, {2.1});
  Graph graph;
  const Output a = graph.constant(counting({2, 3}));
  CHECK_ERROR(matmul(a, {1, 2}), InvalidArgument, this_line(), "3 and 2");
  CHECK_ERROR(matmul(a, 2), InvalidArgument, this_line(), "scalar");
}

TEST_CASE("dot, outer and cross have NumPy's meanings") {
  const auto product = [](X x) { return dot(x[0], x[1]); };
  check_function(product, {{3}, {3}}, {}, {14});
  check_function(product, {{0}, {0}}, {}, {0});
  check_function([](X x) { return dot(2, x[0]); }, {{2}}, {2}, {2, 4});
  check_function(product, {{2, 3}, {3}}, {2}, {14, 32});
  check_function(product, {{2, 2}, {2, 2}}, {2, 2}, {7, 10, 15, 22});
  check_function(product, {{2}, {2, 2, 2}}, {2, 2}, {7, 10, 19, 22});
  check_function(product, {{2, 2}, {2, 2, 2}}, {2, 2, 2}, {7, 10, 19, 22, 15, 22, 43, 50});
  check_function([](X x) { return outer(x[0], x[1]); }, {{2}, {1, 3}}, {2, 3}, {1, 2, 3, 2, 4, 6});
  check_function([](X x) { return cross(x[0], x[1]); }, {{2, 3}, {3}}, {2, 3}, {0, 0, 0, 3, -6, 3});
  check_function([](X x) { return cross({1, 0, 0}, x[0]); }, {{3}}, {3}, {0, -3, 2});

  Graph graph;
  const Output three = graph.constant({1.0, 2.0, 3.0});
  const Output open = graph.placeholder<double>("open", {any});
  CHECK_ERROR(dot(three, {1.0}), InvalidArgument, this_line(), "3 and 1");
  CHECK_ERROR(cross(three, {1, 2}), InvalidArgument, this_line(), "extent 3");
  CHECK_ERROR(Session(graph).run({{open, {1.0}}}, {dot(three, open)}), InvalidArgument, this_line(), "differ");
  CHECK_ERROR(Session(graph).run({{open, {1.0}}}, {dot(open, three)}), InvalidArgument, this_line(), "differ");
  CHECK_ERROR(Session(graph).run({{open, Doubles(6)}}, {cross(three, open)}), InvalidArgument, this_line(), "differ");
}

TEST_CASE("roll moves elements around an axis") {
  check_function([](X x) { return roll(x[0], 1); }, {{4}}, {4}, {4, 1, 2, 3});
  check_function([](X x) { return roll(x[0], -5); }, {{4}}, {4}, {2, 3, 4, 1});
  check_function([](X x) { return roll(x[0], 8); }, {{4}}, {4}, {1, 2, 3, 4});
  check_function([](X x) { return roll(x[0], 1); }, {{2, 3}}, {2, 3}, {6, 1, 2, 3, 4, 5});
  check_function([](X x) { return roll(x[0], 1, -1); }, {{2, 3}}, {2, 3}, {3, 1, 2, 6, 4, 5});
  check_function([](X x) { return roll(x[0], x[0].graph().constant(-1), 0); }, {{3, 1}}, {3, 1}, {2, 3, 1});
  check_function([](X x) { return roll(x[0], 3); }, {{0}}, {0}, {});
  check_function([](X x) { return roll(x[0], 3); }, {{}}, {}, {1});
  Graph graph;
  const Output x = graph.constant({1.0, 2.0, 3.0});
  const Output shift = graph.placeholder<std::int32_t>("shift", {});
  CHECK(doubles(Session(graph).run({{shift, 5}}, {roll(x, shift)})[0]) == Doubles{2, 3, 1});
  CHECK_ERROR(roll(x, 1, 1), InvalidArgument, this_line(), "roll: axis 1 is out of range");
  CHECK_ERROR(roll(x, 0.5), InvalidArgument, this_line(), "shift of roll must be an int32 or int64 scalar");
}

TEST_CASE("repeat repeats each slice") {
  check_function([](X x) { return repeat(x[0], 2); }, {{2, 1}}, {4}, {1, 1, 2, 2});
  check_function([](X x) { return repeat(x[0], 2, 0); }, {{2, 2}}, {4, 2}, {1, 2, 1, 2, 3, 4, 3, 4});
  check_function([](X x) { return repeat(x[0], {2}, -1); }, {{2, 2}}, {2, 4}, {1, 1, 2, 2, 3, 3, 4, 4});
  check_function([](X x) { return repeat(x[0], {0, 2, 0, 1, 0}, 1); }, {{1, 5}}, {1, 3}, {2, 2, 4});
  check_function([](X x) { return repeat(x[0], 0); }, {{2}}, {0}, {});
  check_function([](X x) { return repeat(x[0], dim(x[0], 0)); }, {{2}}, {4}, {1, 1, 2, 2});
  Graph graph;
  const Output x = graph.constant({1.0, 2.0, 3.0});
  const Output counts = graph.placeholder<std::int32_t>("counts", {any});
  const Output y = repeat(x, counts);
  Session session(graph);
  CHECK(doubles(session.run({{counts, {2, 0, 1}}}, {y})[0]) == Doubles{1, 1, 3});
  CHECK(doubles(session.run({{counts, {2}}}, {y})[0]) == Doubles{1, 1, 2, 2, 3, 3});
  CHECK(doubles(session.run({{counts, {2, 0, 1}}}, {gradients(y, {x})[0]})[0]) == Doubles{2, 0, 1});
  CHECK_ERROR(session.run({{counts, {2, -1, 1}}}, {repeat(x, counts)}), InvalidArgument, this_line(), "negative");
  CHECK_ERROR(session.run({{counts, {2, 1}}}, {repeat(x, counts)}), InvalidArgument, this_line());
  CHECK_ERROR(repeat(x, -1), InvalidArgument, this_line(), "must not be negative");
  CHECK_ERROR(repeat(x, {1, 2}), InvalidArgument, this_line(), "2 counts for the 3 slices");
}

TEST_CASE("swap_axes swaps two axes") {
  check_function([](X x) { return swap_axes(x[0], 0, -1); }, {{2, 1, 3}}, {3, 1, 2}, {1, 4, 2, 5, 3, 6});
  CHECK_ERROR(swap_axes(Graph().constant({1, 2}), 0, 1), InvalidArgument, this_line(), "axis 1 is out of range");
}

TEST_CASE("linspace, zeros and ones make new values") {
  check_function([](X x) { return linspace(x[0], 2, 5); }, {{}}, {5}, {1, 1.25, 1.5, 1.75, 2});
  check_function([](X x) { return linspace(0, x[0], 3); }, {{2}}, {3, 2}, {0, 0, 0.5, 1, 1, 2});
  check_function([](X x) { return linspace(x[0], 7, 1); }, {{}}, {1}, {1});
  check_function([](X x) { return linspace(x[0], 7, 0); }, {{}}, {0}, {});
  check_function([](X x) { return x[0] * linspace<double>(0, 1, dim(x[0], 0)); }, {{3}}, {3}, {0, 1, 3});
  check_function([](X x) { return x[0] + ones<double>(x[0].graph(), {dim(x[0], 0), 1}); }, {{1}}, {1, 1}, {2});
  Graph graph;
  CHECK(value_of(linspace<double>(graph, 0, 1, 50)).at<double>({49}) == 1);
  CHECK(value_of(linspace(graph, 1, 0, 3)).to_vector<float>() == std::vector<float>{1, 0.5, 0});
  CHECK(value_of(zeros(graph, {2})).to_vector<float>() == std::vector<float>{0, 0});
  CHECK(value_of(ones(graph, {}, DType::boolean)).item<bool>());
  CHECK(value_of(zeros<std::int64_t>(graph, {1, 1})).item<std::int64_t>() == 0);
  CHECK_ERROR(linspace(graph, 0, 1, -1), InvalidArgument, this_line(), "must not be negative");
  CHECK_ERROR(linspace(graph.constant(0), 4, 3), InvalidArgument, this_line(), "must be floats");
  CHECK_ERROR(zeros(graph, {-2}), InvalidArgument, this_line());
}

TEST_CASE("constants come from lists and vectors") {
  Graph graph;
  CHECK(value_of(graph.constant({1.0, 2.0})).to_vector<double>() == Doubles{1, 2});
  CHECK(value_of(graph.constant(Longs{3, 4})).to_vector<std::int64_t>() == Longs{3, 4});
  CHECK(value_of(graph.constant<float>({1, 2})).to_vector<float>() == std::vector<float>{1, 2});
  CHECK(graph.constant({1.0}).shape() == Shape{1});
#ifndef __clang__  // Clang warns of braces around a scalar.
  CHECK(graph.constant<double>({1.0}).shape().rank() == 0);
#endif
  const Tensor matrix = value_of(graph.constant({{1, 2, 3}, {4, 5, 6}}));
  CHECK(matrix.shape() == Shape{2, 3});
  CHECK(matrix.at<std::int32_t>({1, 0}) == 4);
  CHECK_ERROR(graph.constant({{1, 2}, {3}}), InvalidArgument, this_line(), "differ in length (2 and 1)");
}

TEST_CASE("brackets take parts of a value") {
  check_function([](X x) { return x[0][1]; }, {{3, 2}}, {2}, {3, 4});
  check_function([](X x) { return x[0][0][-1]; }, {{3, 2}}, {}, {2});
  check_function([](X x) { return x[0][Slice{1, 3}]; }, {{4}}, {2}, {2, 3});
  check_function([](X x) { return x[0][{Slice{}, 0}]; }, {{3, 2}}, {3}, {1, 3, 5});
  check_function([](X x) { return x[0][{1, 0}]; }, {{3, 2}}, {}, {3});
  check_function([](X x) { return x[0][{ellipsis, new_axis}]; }, {{2}}, {2, 1}, {1, 2});
  check_function([](X x) { return x[0][dim(x[0], 0) - 2]; }, {{4}}, {}, {3});
  Graph graph;
  const Variable v = graph.variable("v", counting({3}));
  const Output i = graph.placeholder<std::int32_t>("i", {});
  Session session(graph);
  session.initialize_variables();
  CHECK(session.run({{i, 2}}, {v[i] + v[std::size_t{0}]})[0].item<double>() == 4);
  CHECK_ERROR(v[3], InvalidArgument, this_line());
  CHECK_ERROR(v[graph.constant({0, 1})], InvalidArgument, this_line(), "use gather");
  CHECK_ERROR(session.run({{i, 3}}, {v[i]}), InvalidArgument, this_line());
}

TEST_CASE("&&, || and ! are logic on values") {
  Graph graph;
  const Output x = graph.constant({1, 2, 3});
  CHECK(doubles(value_of(x > 1 && x < 3)) == Doubles{0, 1, 0});
  CHECK(doubles(value_of(!(x > 1) || x > 2)) == Doubles{1, 0, 1});
  CHECK(doubles(value_of(true && (x > 2 || false))) == Doubles{0, 0, 1});
  CHECK_ERROR(x && x, InvalidArgument, this_line(), "must be bool");
}

}  // namespace
}  // namespace symgrad::test
