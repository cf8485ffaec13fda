// Small rows, with one in each lane.
#include <regex>

#include "agreement.hpp"
#include "support/seeds.hpp"

namespace symgrad::test {
namespace {

/// Random code on vectors of six elements.
class SmallCode {
 public:
  SmallCode(unsigned seed, Outputs values, Output shared)
      : random_(seed), values_(std::move(values)), shared_(std::move(shared)) {}

  Output build(int steps) {
    for (int step = 0; step < steps; ++step)
      values_.push_back(next(values_.back(), values_[random_() % values_.size()]));
    return values_.back();
  }

 private:
  Output next(const Output& x, const Output& y) {
    const int place = static_cast<int>(random_() % 5) + 1;
    const Output matrix = reshape(x, {2, 3});
    switch (random_() % 13) {
      case 0:
        return concat({x[Slice{place}], sin(y[Slice{0, place}])}, 0);
      case 1:
        return tanh(x * y[place] + x[0]);
      case 2:
        return x - reduce_mean(y) + reduce_max(x) / 2;
      case 3:
        return reshape(matmul(matrix, shared_), {6});
      case 4:
        return reshape(tanh(matmul(matmul(matrix, reshape(y, {3, 2})), matrix)), {6});
      case 5:
        return where(x > y, reverse(x, {0}), y * shared_[{1, 2}]);
      case 6:
        return reshape(transpose(matrix), {6}) + pad(y[Slice{0, place}], {{6 - place, 0}}) / 2;
      case 7: {
        const Outputs parts = unstack(x);
        return stack({parts[1] * parts[2], cos(parts[0]), parts[5], parts[3] - y[0], shared_[{0, 0}], parts[4]});
      }
      case 8:
        return reshape(matrix * reduce_sum(sin(matrix), {.axes = {0}}) / 2, {6});
      case 9:
        return cast(cast<double>(x) / (2 + cast<double>(square(y))), x.dtype()) + y;
      case 10:
        return reshape(band_part(matrix, 0, 1), {6}) + y[Slice{.step = -1}];
      case 11: {
        const Output root = cholesky(matmul(matrix, matrix, {.transpose_b = true}) + eye(x.graph(), 2, x.dtype()));
        return reshape(triangular_solve(root, reshape(y, {2, 3})), {6});
      }
      default:
        return x / sqrt(1 + reduce_sum(square(y)));
    }
  }

  std::mt19937 random_;
  Outputs values_;
  Output shared_;
};

TEST_CASE("random code on small rows gives the same in lanes as op by op") {
  int in_lanes = 0;
  const std::vector<unsigned> all = seeds(36);
  for (const unsigned seed : all) {
    INFO("seed " << seed);
    const DType dtype = seed % 4 == 3 ? DType::float32 : DType::float64;
    const std::int64_t rows = std::array{1003, 9, 70}[seed % 3];
    const bool is_fixed = seed % 5 < 2;
    Graph graph;
    const Output x = graph.placeholder("x", dtype, {is_fixed ? rows : any, 6});
    const Output columns = graph.placeholder("columns", dtype, {6, is_fixed ? rows : any});
    const Output shared = graph.placeholder("shared", dtype, {3, 3});
    const auto of_row = [&](const Outputs& row) {
      const auto step = [&](const Outputs& carry, const Outputs& part) {
        return ScanResult{{SmallCode(seed, {row[1] * part[0][0], carry[0]}, shared).build(8)}, {}};
      };
      const Output y = seed % 7 < 2 ? scan(step, {row[0]}, {shared}).carry[0]
                                    : SmallCode(seed, row, shared).build(dtype == DType::float32 ? 8 : 20);
      return Outputs{y, seed % 2 == 0 ? jacobian(y[Slice{0, 2}], row[0]) : y[1], y[0] > 0};
    };
    Outputs fetches = vmap(of_row, {x, transpose(columns)});
    for (const Gradient& gradient : gradients(sin(fetches[0]), {x, shared})) fetches.push_back(gradient);
    std::mt19937 random(seed);
    std::vector<std::vector<Argument>> batches;
    for (const std::int64_t count : is_fixed ? std::vector{rows} : std::vector<std::int64_t>{rows, 0, 1, 130}) {
      batches.push_back({random_tensor(random, dtype, {count, 6}), random_tensor(random, dtype, {6, count}),
                         random_tensor(random, dtype, {3, 3})});
    }
    check_all_ways({x, columns, shared}, fetches, batches);
    const std::string plan = plan_of({{x, batches[0][0]}, {columns, batches[0][1]}, {shared, batches[0][2]}}, fetches);
    in_lanes += occurrences(plan, "Lanes") > 0 ? 1 : 0;
  }
  CHECK(in_lanes > std::ssize(all) / 2);
}

Output mixture_likelihood(const Output& points, const Output& means) {
  return reduce_sum(reduce_logsumexp(-square(expand_dims(points, 1) - means), {.axes = {1}}));
}

TEST_CASE("sums over all rows are part of the lanes, for any number of rows") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const std::int64_t components = GENERATE(2, 7, 16);
  Graph graph;
  const Output points = graph.placeholder("points", dtype, {any});
  const Output means = graph.placeholder("means", dtype, {components});
  const Output likelihood = mixture_likelihood(points, means);
  const std::vector<Gradient> slopes = gradients(likelihood, {means, points});
  const auto climb = [&](const Outputs& carry, const Outputs& rate) {
    return ScanResult{{carry[0] + rate[0] * 1e-4 * gradients(mixture_likelihood(points, carry[0]), {carry[0]})[0]}};
  };
  const Output climbed = scan(climb, {means}, {cos(means)}).carry[0];
  std::mt19937 random(1);
  std::vector<std::vector<Argument>> batches;
  for (const std::int64_t count : {5003, 0, 1, 256, 257, 1025})
    batches.push_back({random_tensor(random, dtype, {count}), random_tensor(random, dtype, {components})});
  for (const Outputs& fetches : {Outputs{likelihood, slopes[0]}, Outputs{slopes[0], slopes[1]}, Outputs{climbed}}) {
    check_all_ways({points, means}, fetches, batches);
    const std::string plan = plan_of({{points, batches[0][0]}, {means, batches[0][1]}}, fetches);
    INFO(plan.substr(0, 2000));
    CHECK(occurrences(plan, "Lanes") > 0);
    CHECK(!std::regex_search(plan, std::regex(R"(Fused\([^)]*(Max|Sum))")));
  }
}

TEST_CASE("a float32 sum in lanes stays accurate over many rows") {
  constexpr std::int64_t count = 4'000'000;
  Graph graph;
  const Output points = graph.placeholder<float>("points", {any});
  const Output likelihood = mixture_likelihood(points, graph.constant(std::vector<float>{0, 1}));
  const std::vector<float> values(count, 0.25F);
  CHECK(occurrences(plan_of({{points, values}}, {likelihood}), "Lanes") > 0);
  check_close(Session(graph).run({{points, values}}, {likelihood})[0],
              {count * std::log(std::exp(-0.0625) + std::exp(-0.5625))}, 2e-6);
}

// Each element moves by the sines of its distances to all others, a few times.
Output coupled(const Output& x, int rounds) {
  std::vector<Real> state = to_reals(x);
  for (int round = 0; round < rounds; ++round) {
    std::vector<Real> next = state;
    for (std::size_t i = 0; i < state.size(); ++i) {
      for (const Real& other : state) next[i] += 0.1 * sin(state[i] - other) * where(other > 0, other, 0.5);
    }
    state = next;
  }
  return from_reals(x.graph(), state);
}

TEST_CASE("the Jacobian of scalar code is one kernel, with a tangent in each lane") {
  const int count = GENERATE(5, 8, 13);
  Graph graph;
  const Output x = graph.placeholder<double>("x", {count});
  const Output y = coupled(x, 3);
  const Outputs fetches = {y, jacobian(y, x)};
  std::mt19937 random(1);
  const Tensor point = random_tensor(random, DType::float64, {count});
  check_all_ways({x}, fetches, {{point}});
  const std::string plan = plan_of({{x, point}}, fetches);
  CHECK(occurrences(plan, "phase ") == 1);
  CHECK(occurrences(plan, "Straight(") == 1);
  // Without lanes, each of the tangents would have instructions of its own.
  const std::size_t end = plan.rfind(" more");
  const int instructions = std::stoi(plan.substr(plan.rfind(' ', end - 1)));
  CHECK(instructions < 3 * count * count * 25);
}

TEST_CASE("a traced template and its gradient stay one kernel under vmap, for any number of rows") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {any, 4});
  const Output inside = vmap([](const Outputs& row) { return Outputs{jacobian(coupled(row[0], 2), row[0])}; }, {x})[0];
  const Output outside =
      gradients(square(vmap([](const Outputs& row) { return Outputs{coupled(row[0], 2)}; }, {x})[0]), {x})[0];
  std::mt19937 random(1);
  const Tensor rows = random_tensor(random, DType::float64, {300, 4});
  for (const Output& result : {inside, outside}) {
    check_all_ways({x}, {result}, {{rows}, {rows.rows(0, 3)}});
    const std::string plan = plan_of({{x, rows}}, {result});
    INFO(plan.substr(0, 3000));
    CHECK(occurrences(plan, "Lanes") == 1);
    CHECK(occurrences(plan, "Fused") == 0);
  }
}

}  // namespace
}  // namespace symgrad::test
