#include <cfenv>
#include <symgrad/autodiff/compiler/compile.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("a call that throws leaves the earlier results as they were") {
  const std::size_t size = GENERATE(3, 100'000);
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any});
  const Output index = graph.placeholder<int>("index", {});
  const Output doubled = x * 2;
  Callable call = Session(graph).prepare({x, index}, {doubled, gather(cumsum(doubled, 0), index)});
  for (int calls = 1; calls <= 3; ++calls) {
    const std::vector<Tensor>& results = call(std::vector<float>(size, static_cast<float>(calls)), 1);
    for (const std::size_t other : {size, size - 1, 2 * size}) {
      CHECK_ERROR(call(std::vector<float>(other, 9), -5), InvalidArgument, "-5");
      CHECK(doubles(results[0]) == Doubles(size, 2 * calls));
      CHECK(results[1].item<float>() == 4 * calls);
    }
  }
}

TEST_CASE("results that are copied, or fed back through a bare pointer, stay right") {
  const std::int64_t size = GENERATE(2, 200);
  Graph graph;
  const Output x = graph.placeholder<float>("x", {size, size});
  Callable call = Session(graph).prepare({x}, {transpose(x) + 1});
  std::vector<Tensor> kept = {call(std::vector<float>(size * size))[0]};
  const Tensor* result = &call(kept[0])[0];
  for (int i = 2; i < 8; ++i) {
    if (i % 3 == 0) kept.push_back(*result);
    const Tensor lent = Tensor::borrow(result->values<float>().data(), {size, size});
    result = &call(lent)[0];
    CHECK(doubles(*result) == Doubles(size * size, i + 1));
  }
  for (std::size_t i = 0; i < kept.size(); ++i)
    CHECK(doubles(kept[i]) == Doubles(size * size, std::max<int>(3 * i, 1)));
}

TEST_CASE("a result keeps its address, unless it is fed") {
  const std::size_t size = GENERATE(3, 50'000);
  const bool may_fail = GENERATE(false, true);
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any});
  const Output y = reverse(x, {0}) * 2;
  Callable call = Session(graph).prepare({x}, {may_fail ? gather(y, range(0, dim(y, 0))) : y});
  const std::span<const float> result(call(std::vector<float>(size, 1))[0].values<float>().data(), size);
  for (const float value : {2, 3, 4}) {
    call(std::vector<float>(size, value));
    CHECK(result.back() == 2 * value);
  }
  for (int i = 0; i < 3; ++i) CHECK(doubles(call(result)[0]) == Doubles(size, 16));
}

TEST_CASE("a large result of a call that may fail arrives whole") {
  Graph graph;
  const Output x = graph.placeholder<int>("x", {any});
  Callable call = Session(graph, {.threads = GENERATE(1, 3)}).prepare({x}, {gather(x, x)});
  const int size = GENERATE(32'768, 32'769, 200'001);
  std::vector<int> rotated(size);
  for (const int shift : {1, 2, 3}) {
    Doubles expected(size);
    for (int i = 0; i < size; ++i) {
      rotated[i] = (i + shift) % size;
      expected[i] = (i + 2 * shift) % size;
    }
    CHECK((doubles(call(rotated)[0]) == expected));
  }
}

TEST_CASE("each of thousands of results can be fed back") {
  Graph graph;
  Outputs feeds;
  Outputs fetches;
  for (int i = 0; i < 2000; ++i) feeds.push_back(graph.placeholder<float>(fmt::format("x{}", i), {}));
  for (int i = 0; i < 2000; ++i) fetches.push_back(feeds[(i + 1) % 2000]);
  Callable rotate = Session(graph).prepare(feeds, fetches);
  std::vector<Argument> arguments;
  for (int i = 0; i < 2000; ++i) arguments.emplace_back(i);
  for (int step = 1; step <= 3; ++step) {
    const std::vector<Tensor>& results = rotate.call(arguments);
    CHECK(results[10].item<float>() == 10 + step);
    arguments.assign(results.begin(), results.end());
  }
}

TEST_CASE("ragged feeds soon stop compiling, whichever of their extents are equal or 1") {
  Graph graph;
  const Output weight = graph.placeholder<double>("weight", {2});
  Outputs feeds = {weight};
  Output total = reduce_sum(weight) * 0;
  for (int i = 0; i < 6; ++i) {
    feeds.push_back(graph.placeholder<double>(fmt::format("values{}", i), {any, 2}));
    feeds.push_back(graph.placeholder<double>(fmt::format("scales{}", i), {any, 1}));
    total += reduce_sum(feeds[2 * i + 1] * weight * feeds.back());
  }
  Callable call = Session(graph).prepare(feeds, {gradients(total, {weight})[0], gradients(total, {feeds.back()})[0]});
  std::mt19937 random(1);
  const std::int64_t at_first = detail::compilations();
  for (int step = 0; step < 300; ++step) {
    std::vector<Argument> arguments = {{1.0, 2.0}};
    double all_rows = 0;
    std::size_t rows = 0;
    std::size_t scales = 0;
    for (int i = 0; i < 6; ++i) {
      rows = 1 + random() % 20;
      // Later on, the scales no longer have the extent of their values.
      scales = step > 150 && random() % 3 == 0 ? 1 : rows;
      arguments.emplace_back(Doubles(2 * rows, 1));
      arguments.emplace_back(Doubles(scales, 1));
      all_rows += static_cast<double>(rows);
    }
    const std::vector<Tensor>& results = call.call(arguments);
    REQUIRE(doubles(results[0]) == Doubles(2, all_rows));
    REQUIRE(doubles(results[1]) == Doubles(scales, 3.0 * static_cast<double>(rows) / static_cast<double>(scales)));
  }
  CHECK(detail::compilations() - at_first == 10);
}

TEST_CASE("shapes that do not fit are an error even if only a gradient is fetched") {
  Graph graph;
  const Output a = graph.placeholder<float>("a", {any});
  const Output b = graph.placeholder<float>("b", {any});
  const Output size = graph.placeholder<int>("size", {});
  const std::vector<float> three = {1, 2, 3};
  const Output joined = concat({reshape(a, {1, -1}), reshape(b, {1, -1})}, 0);
  const bool optimize = GENERATE(true, false);
  for (const Output& y : {a + b, a - exp(b), joined, where(a > 0, a, b)}) {
    Callable call = Session(graph, {.optimize = optimize}).prepare({a, b}, {gradients(y, {a})[0], ones_like(y)});
    for (int round = 0; round < 2; ++round) {
      CHECK(doubles(call(three, three)[0]) == Doubles(3, 1));
      CHECK_THROWS_AS(call(three, std::vector<float>{1, 2}), InvalidArgument);
      CHECK_THROWS_AS(call(three, std::vector<float>{1, 2}), InvalidArgument);
    }
  }
  const Output count = element_count(reshape(a, {-1, 2})) + cast<std::int64_t>(size);
  CHECK_THROWS_AS(Session(graph).run({{a, three}, {size, 0}}, {count}), InvalidArgument);
}

TEST_CASE("a gradient checks the feeds against its function, even where its own shapes are known") {
  Graph graph;
  const Output a = graph.placeholder<float>("a", {3});
  const Output b = graph.placeholder<float>("b", {any});
  const Output da = gradients(reduce_sum(a + b), {a})[0];
  Session session(graph);
  CHECK(doubles(session.run({}, {da})[0]) == Doubles(3, 1));
  CHECK(doubles(session.run({{b, {5}}}, {da})[0]) == Doubles(3, 1));
  CHECK_ERROR(session.run({{b, {1, 2}}}, {da}), InvalidArgument, "do not broadcast");

  const Output left = graph.placeholder<float>("left", {1, any});
  const Output right = graph.placeholder<float>("right", {any, 1});
  const Output slope = gradients(matmul(left, right), {left})[0];
  CHECK(doubles(session.run({{left, {1, 2}}, {right, {3, 4}}}, {slope})[0]) == Doubles{3, 4});
  CHECK_ERROR(session.run({{left, {1, 2}}, {right, {3, 4, 5}}}, {slope}), InvalidArgument, "MatMul");
}

TEST_CASE("arithmetic on an unknown extent is exact with huge numbers") {
  constexpr std::int64_t one = 1;
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any});
  const Output n = dim(x, 0);
  const std::vector<std::pair<Output, std::int64_t>> cases = {
      {n * ((one << 61) - 1), 3 * ((one << 61) - 1)},
      {n * (one << 31) * (one << 30) - n, 3 * ((one << 61) - 1)},
      {n + (one << 61) - n, one << 61},
      {(n + (one << 31)) * (one << 30) - n * (one << 30), one << 61},
      {((one << 40) - n) - (n - (one << 40)), (one << 41) - 6},
      {n * 0x13C6EF372FE94F9D, 3 * 0x13C6EF372FE94F9D}};
  for (const auto& [value, expected] : cases) {
    CHECK(Session(graph).run({{x, {1, 2, 3}}}, {value})[0].item<std::int64_t>() == expected);
  }
}

TEST_CASE("kernels take subnormals for zero, but a watch's callback has the caller's floating-point mode") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {});
  const Output y = x * 0.25;
  volatile float smallest = std::numeric_limits<float>::min();
  std::vector<std::pair<bool, bool>> seen;
  const auto callback = [&](const auto&...) { seen.emplace_back(smallest / 4 > 0, smallest + 1 > 1); };
  RunOptions options;
  debug::watch_graph(options, graph, {.callback = callback});
  std::fesetround(FE_UPWARD);
  const Tensor result = Session(graph).run({{x, std::numeric_limits<float>::min()}}, {y}, {}, options)[0];
  std::fesetround(FE_TONEAREST);
  CHECK(result.item<float>() == 0);
  CHECK(seen == std::vector<std::pair<bool, bool>>(3, {true, true}));
}

}  // namespace
}  // namespace symgrad::test
