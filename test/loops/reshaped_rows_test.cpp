// The passes, on the reshapes and broadcasts that the transforms build.
#include "agreement.hpp"

namespace symgrad::test {
namespace {

void check_on_random_values(const Outputs& feeds, const Outputs& fetches, const std::vector<Shape>& shapes) {
  std::mt19937 random(1);
  std::vector<Argument> batch;
  for (const Shape& shape : shapes) batch.emplace_back(random_tensor(random, DType::float64, shape));
  check_all_ways(feeds, fetches, {batch});
}

TEST_CASE("a tile does not end within a row that a reshape has made longer") {
  const Shape shape = GENERATE(Shape{7, 17}, Shape{3, 64}, Shape{5, 32}, Shape{7, 64});
  Graph graph;
  const Output x = graph.placeholder<double>("x", shape);
  const Output b = graph.placeholder<double>("b", {shape[1]});
  const Output penalty = reduce_sum(square(jacobian(sin(sin(x * b)), x)));
  check_on_random_values({x, b}, {penalty}, {shape, {shape[1]}});
  check_on_random_values({x, b}, {gradients(penalty, {b})[0]}, {shape, {shape[1]}});
}

TEST_CASE("a loop kernel's range of rows does not end within a row that a reshape has made longer") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {4800, 2});
  const auto step = [](const Outputs& c, const Outputs& /*index*/) {
    const Output groups = reshape(c[0], {3, 3200});
    return ScanResult{{reshape(sin(groups - reduce_mean(groups, {.axes = {1}, .keep_dims = true})), {4800, 2})}, {}};
  };
  check_on_random_values({x}, scan(step, {x}, {range(0, graph.constant(5))}).carry, {{4800, 2}});
}

TEST_CASE("reshapes between a batch and its many tokens do not end a row phase") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {any, 128, 16});
  const Output w = graph.placeholder<double>("w", {16, 16});
  const Output hidden = tanh(matmul(x, w));
  const Output y = reshape(tanh(matmul(reshape(hidden, {-1, 16}), w)), shape_of(hidden)) + hidden;
  const Output slope = gradients(reduce_mean(square(y)), {w})[0];
  std::mt19937 random(1);
  const Tensor batch = random_tensor(random, DType::float64, {64, 128, 16});
  const Tensor weights = random_tensor(random, DType::float64, {16, 16});
  CHECK(occurrences(plan_of({{x, batch}, {w, weights}}, {slope}), "tiles of rows") == 1);
  check_all_ways({x, w}, {slope}, {{batch, weights}});
}

TEST_CASE("the shape of a value may hold products of its arguments' extents") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any, any, 100});
  const Output flat = reshape(tanh(x), {-1});
  const Output pairs = matmul(x, x, {.transpose_b = true});
  Callable call = Session(graph).prepare(
      {x}, {concat({shape_of(flat), shape_of(reshape(pairs, {dim(x, 0), -1})), shape_of(reshape(pairs, {-1}))}, 0)});
  for (const auto& [rows, tokens] : {std::pair(3, 5), {4, 4}, {1, 7}, {2, 0}, {6, 1}}) {
    const Tensor fed = Tensor::from(std::vector<float>(std::size_t{100} * rows * tokens), {rows, tokens, 100});
    const std::vector<int> expected = {rows * tokens * 100, rows, tokens * tokens, rows * tokens * tokens};
    CHECK(doubles(call(fed)[0]) == Doubles(expected.begin(), expected.end()));
  }
}

TEST_CASE("a Jacobian passes through a norm") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {20, 8});
  const Output y = sin(standardize(x));
  check_on_random_values({x}, {jacobian(y, x), hessian(y, x)}, {{20, 8}});
}

TEST_CASE("a gradient's sum may have two unknown extents beside one that is 1") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {any, any});
  const Output w = graph.placeholder<double>("w", {any, any});
  const Output y = sin(vmap([&](const Outputs& row) { return Outputs{reduce_mean(w * row[0])}; }, {x})[0]);
  check_on_random_values({x, w}, {jvp(y, {x, w}, {x, w})}, {{1, 4}, {4, 4}});
}

TEST_CASE("a reshape that the next undoes is still checked") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {any, 2});
  const Output y = reshape(reshape(x, {-1, 4}), {-1, 2});
  CHECK_ERROR(Session(graph).run({{x, tensor_of(DType::float64, Doubles(6), {3, 2})}}, {y}), InvalidArgument,
              "do not fit");
}

}  // namespace
}  // namespace symgrad::test
