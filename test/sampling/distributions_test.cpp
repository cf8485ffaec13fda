#include <numeric>

#include "statistics.hpp"

namespace symgrad::test {
namespace {

using std::int64_t;
constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

TEST_CASE("random integers are uniform between fed bounds, and neighbours are independent") {
  Graph graph({.seed = 1});
  const Output low = graph.placeholder<int>("low", {});
  const Output draws = random_integers(graph, {50'000, 2}, low, low + 7);
  CHECK(draws.dtype() == DType::int32);
  CHECK(random_integers(graph, {}, 0, 2).dtype() == DType::int64);
  const Output pairs = reduce_sum((draws - low) * std::vector{7, 1}, {.axes = {1}});
  Session session(graph);
  for (const int least : {-3, std::numeric_limits<int>::min(), std::numeric_limits<int>::max() - 7})
    check_frequencies(doubles(session.run({{low, least}}, {pairs})[0]), Doubles(49, 1));
}

TEST_CASE("random integers have no bias in the widest ranges") {
  constexpr int64_t least = std::numeric_limits<int64_t>::min();
  Graph graph({.seed = 2});
  // This range is 3/4 of 2^64. Modulo reduction would favour its first third, and multiply-shift every third number.
  const Output wide = random_integers(graph, {60'000}, least, int64_t{1} << 62);
  check_frequencies(drawn(floor_div(wide, int64_t{1} << 62) + 2), {1, 1, 1});
  check_frequencies(drawn(floor_mod(wide, 3)), {1, 1, 1});
  const Output widest = random_integers(graph, {60'000}, least, std::numeric_limits<int64_t>::max());
  check_distribution(drawn(widest), [](double x) { return 0.5 + x * 0x1p-64; });
  check_frequencies(drawn(floor_mod(widest, 16)), Doubles(16, 1));
  CHECK(drawn(random_integers(graph, {3}, 5, 6)) == Doubles{5, 5, 5});
}

TEST_CASE("random integers refuse an empty range and other bounds than integer scalars") {
  Graph graph;
  CHECK_ERROR(drawn(random_integers(graph, {2}, 4, 4)), InvalidArgument, "no integer in [4, 4)", this_line());
  CHECK(drawn(random_integers(graph, {0}, 4, 4)).empty());
  CHECK_ERROR(random_integers(graph, {2}, 0, 1.5), InvalidArgument, "1.5", this_line());
  CHECK_ERROR(random_integers(graph, {2}, 0, {3, 4}), InvalidArgument, "maxval", this_line());
}

TEST_CASE("all permutations are equally likely") {
  Graph graph({.seed = 3});
  const auto code_of_order = [&](const Outputs&) {
    return Outputs{reduce_sum(random_permutation(graph, 4) * std::vector<int64_t>{64, 16, 4, 1})};
  };
  Doubles weights(256);
  std::array order = {0, 1, 2, 3};
  do {
    weights[64 * order[0] + 16 * order[1] + 4 * order[2] + order[3]] = 1;
  } while (std::ranges::next_permutation(order).found);
  check_frequencies(drawn(vmap(code_of_order, {zeros(graph, {48'000})})[0]), weights);

  const Output count = graph.placeholder<int>("count", {});
  const Output sorted = sort(random_permutation(graph, count));
  Session session(graph);
  for (const int length : {0, 1, 1000}) {
    Doubles numbers(length);
    std::iota(numbers.begin(), numbers.end(), 0);
    CHECK(doubles(session.run({{count, length}}, {sorted})[0]) == numbers);
  }
  CHECK_ERROR(session.run({{count, -1}}, {sorted}), InvalidArgument, "random_permutation must not be negative");
}

TEST_CASE("a shuffle moves whole rows, and their gradients return") {
  Graph graph({.seed = 4});
  const Output x = graph.placeholder<double>("x", {any, 2});
  const Output y = random_shuffle(x);
  Doubles rows(200);
  std::iota(rows.begin(), rows.end(), 0);
  const std::vector<Tensor> got = Session(graph).run({{x, rows}}, {y, sort(y, 0), gradients(y * y / 2, {x})[0]});
  CHECK(doubles(got[0]) != rows);
  for (int i = 0; i < 100; ++i) CHECK(got[0].at<double>({i, 1}) == got[0].at<double>({i, 0}) + 1);
  CHECK(doubles(got[1]) == rows);
  CHECK(doubles(got[2]) == rows);
  CHECK_ERROR(random_shuffle(x[{0, 0}]), InvalidArgument, "random_shuffle", this_line());
}

TEST_CASE("categorical draws follow the softmax of their own line, however large its logits") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  Graph graph({.seed = 5});
  const Output logits = graph.constant(tensor_of(dtype, {-inf, 1000, 1001, -inf, -9e4, -inf, -9e4 - 2, -9e4}, {2, 4}));
  const Output draws = random_categorical(logits, 40'000);
  CHECK(draws.dtype() == DType::int64);
  check_frequencies(drawn(draws[0]), {0, 1, std::exp(1), 0});
  check_frequencies(drawn(draws[1]), {1, 0, std::exp(-2), 1});
  const Output one_each = random_categorical(broadcast_to(logits[1], {200, 200, 4}));
  CHECK(one_each.shape() == Shape{200, 200});
  check_frequencies(drawn(one_each), {1, 0, std::exp(-2), 1});
  CHECK(random_categorical(logits[0]).shape() == Shape{});
  CHECK(random_categorical(logits[0], 3).shape() == Shape{3});
  CHECK(drawn(random_categorical(logits, 0)).empty());
}

TEST_CASE("categorical draws refuse a line that gives no distribution") {
  Graph graph;
  const Output logits = graph.placeholder<double>("logits", {2, any});
  const Output draws = random_categorical(logits);
  Session session(graph);
  const auto run = [&](const Doubles& values) { session.run({{logits, values}}, {draws}); };
  CHECK_ERROR(run({0, 1, -inf, -inf}), InvalidArgument, "all logits of row 1 are -inf", "distributions_test.cpp");
  CHECK_ERROR(run({0, not_a_number, 0, 1}), InvalidArgument, "logit 1 of row 0 is nan");
  CHECK_ERROR(run({0, 0, inf, 1}), InvalidArgument, "logit 0 of row 1 is inf");
  CHECK_ERROR(run({}), InvalidArgument, "no class");
  CHECK_ERROR(random_categorical(logits, -1), InvalidArgument, "must not be negative", this_line());
  CHECK_ERROR(random_categorical(logits, int64_t{1} << 32), InvalidArgument, "at most 2147483647", this_line());
}

TEST_CASE("exponential draws have their distribution") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  Graph graph({.seed = 6});
  const Doubles draws = drawn(random_exponential(graph, {100'000}, dtype));
  check_distribution(draws, [](double x) { return -std::expm1(-x); });
  CHECK_THAT(mean_of(draws), WithinAbs(1, 0.013));
}

TEST_CASE("gamma draws have their distribution") {
  const double alpha = GENERATE(0.2, 0.5, 0.999, 1.0, 2.5, 40.0);
  const DType dtype = GENERATE(DType::float32, DType::float64);
  CAPTURE(alpha);
  Graph graph({.seed = 7});
  const Doubles draws = drawn(random_gamma(graph, {100'000}, alpha, dtype));
  check_distribution(draws, [&](double x) { return gamma_cdf(alpha, x); });
  CHECK_THAT(mean_of(draws), WithinAbs(alpha, 0.013 * std::sqrt(alpha)));
}

TEST_CASE("gamma draws are right for huge and tiny shapes") {
  Graph graph({.seed = 8});
  for (const double alpha : {1e8, 1e16, 1e24}) {
    check_distribution(drawn(random_gamma(graph, {50'000}, alpha, DType::float64)),
                       [&](double x) { return std::erfc((alpha - x) / std::sqrt(2 * alpha)) / 2; });
  }
  // Half of these underflow.
  constexpr double alpha = 1e-3;
  const Doubles limits = {std::numeric_limits<double>::min(), 1e-200, 1e-50, 1e-5, 0.1, 50};
  Doubles shares;
  for (const double limit : limits) shares.push_back(gamma_cdf(alpha, limit));
  std::adjacent_difference(shares.begin(), shares.end(), shares.begin());
  check_frequencies(drawn(searchsorted(limits, random_gamma(graph, {100'000}, alpha, DType::float64))), shares);
}

TEST_CASE("the gradient of a gamma draw follows its quantile") {
  const double alpha = GENERATE(0.1, 1.0, 7.5);
  Graph graph({.seed = 9});
  const Output shapes = graph.constant(Doubles(200, alpha));
  const Output draws = random_gamma(shapes);
  const std::vector<Tensor> got = Session(graph).run({}, {draws, gradients(draws, {shapes})[0]});
  Doubles expected;
  for (const double x : doubles(got[0])) {
    const double density = std::exp((alpha - 1) * std::log(x) - x - std::lgamma(alpha));
    expected.push_back((gamma_cdf(alpha - 1e-6, x) - gamma_cdf(alpha + 1e-6, x)) / 2e-6 / density);
  }
  check_close(got[1], expected, 1e-5);
}

// The mean is alpha, and the mean square is alpha² + alpha.
TEST_CASE("gradients of gamma draws average to the derivatives of their moments") {
  const double alpha = GENERATE(0.01, 0.5, 3.0, 1e6);
  const DType dtype = GENERATE(DType::float32, DType::float64);
  CAPTURE(alpha, to_string(dtype));
  constexpr int count = 50'000;
  Graph graph({.seed = 10});
  const Output shapes = graph.constant(tensor_of(dtype, Doubles(count, alpha), {count}));
  const Output draws = random_gamma(shapes);
  const auto slope = [&](const Output& y) { return gradients(y, {shapes})[0].dense(); };
  const auto check_mean = [](const Output& terms, double expected) {
    Doubles values = drawn(terms);
    const double mean = mean_of(values);
    for (double& value : values) value = (value - mean) * (value - mean);
    const double standard_error = std::sqrt(mean_of(values) / count);
    CHECK(standard_error < 0.1 * expected);
    CHECK_THAT(mean, WithinAbs(expected, 4 * standard_error));
  };
  check_mean(slope(draws), 1);
  check_mean(slope(square(draws)), 2 * alpha + 1);
  if (alpha > 0.1 && alpha < 10) check_mean(slope(slope(square(draws))), 2);
}

TEST_CASE("a gamma draw that underflows has a gradient of zero") {
  Graph graph;
  const Output shapes = graph.constant({0.0, 1e-300, 1e-9});
  CHECK(drawn(gradients(random_gamma(shapes), {shapes})[0]) == Doubles{0, 0, 0});
}

TEST_CASE("a gamma draw ends for any shape, and a bad one gives NaN for itself alone") {
  Graph graph;
  constexpr double least = std::numeric_limits<double>::min();
  const Doubles draws = drawn(random_gamma(graph.constant({0.0, -0.0, 1e-300, 1e308, inf, -1.0, -inf, not_a_number})));
  CHECK(Doubles(draws.begin(), draws.begin() + 5) == Doubles{least, least, least, 1e308, inf});
  CHECK(std::all_of(draws.begin() + 5, draws.end(), [](double x) { return std::isnan(x); }));
  CHECK_ERROR(random_gamma(graph.constant(2)), InvalidArgument, "float alpha", this_line());
}

}  // namespace
}  // namespace symgrad::test
