// Seeded programs of nested loops and branches, against equivalents that are unrolled and select with `where`.
#include "fixture.hpp"
#include "support/row_loop.hpp"
#include "support/seeds.hpp"

namespace symgrad::test {
namespace {

/// Two values of one shape, and an int32 that bounds the steps of the next loop.
struct State {
  Output a, b, count;
};

class ProgramMaker {
 public:
  /// No loop takes more than `most_steps`. The reference programs are unrolled to that many.
  ProgramMaker(Output weights, Output table, std::optional<int> most_steps)
      : weights_(std::move(weights)), table_(std::move(table)), most_steps_(most_steps) {}

  State block(std::uint32_t seed, int depth, State state) const {
    std::mt19937 random(seed);
    const std::uint32_t nested = random() % 2;
    for (std::uint32_t i = 0; i < 2; ++i) {
      const std::uint32_t choice = random();
      const std::uint32_t inner = random();
      state = depth > 0 && i == nested ? control(choice, inner, depth - 1, state) : arithmetic(choice, state);
    }
    return state;
  }

 private:
  State arithmetic(std::uint32_t choice, const State& s) const {
    switch (choice % 5) {
      case 0:
        return {tanh(matmul(s.a, weights_)) + s.b, s.b, s.count};
      case 1:
        return {s.b, sin(s.a * s.b + 1), s.count};
      case 2:
        return {s.a * gather(table_, s.count), sigmoid(s.b) - s.a, s.count};
      case 3:
        return {s.a - reduce_mean(s.b, {.axes = {0}}), softmax(s.a), s.count};
      default:
        return {cos(s.b) * reduce_mean(weights_), s.a, s.count};
    }
  }

  State control(std::uint32_t choice, std::uint32_t seed, int depth, const State& s) const {
    switch (choice % 6) {
      case 0:
      case 1:
        return branch(seed, depth, s);
      case 2:
        return over_rows(seed, depth, s);
      case 3:
        return recomputed(seed, depth, s);
      default:
        return loop(seed, depth, s);
    }
  }

  static Outputs floats(const State& s) { return {s.a, s.b}; }

  State branch(std::uint32_t seed, int depth, const State& s) const {
    const Output holds = reduce_sum(s.a) > reduce_sum(s.b);
    const auto then = [&] { return floats(block(seed, depth, s)); };
    const auto otherwise = [&] { return floats(block(seed + 1, depth / 2, s)); };
    if (!most_steps_) {
      const Outputs out = cond(holds, then, otherwise);
      return {out[0], out[1], s.count};
    }
    const Outputs first = then();
    const Outputs second = otherwise();
    return {where(holds, first[0], second[0]), where(holds, first[1], second[1]), s.count};
  }

  // Inner loops take as many steps as this one has left, unless the data stops them earlier.
  State loop(std::uint32_t seed, int depth, const State& s) const {
    const auto goes_on = [&](X c) { return logical_and(c[2] > 0, reduce_max(c[0]) < 1.7); };
    const auto step = [&](X c) {
      const State next = block(seed, depth, {c[0], c[1], maximum(c[2], 0)});
      return Outputs{next.a, next.b, c[2] - 1};
    };
    Outputs carries = {s.a, s.b, s.count};
    if (!most_steps_) carries = while_loop(goes_on, step, carries);
    for (int i = 0; i < most_steps_.value_or(0); ++i) {
      const Output holds = goes_on(carries);
      const Outputs next = step(carries);
      for (std::size_t k = 0; k < next.size(); ++k) carries[k] = where(holds, next[k], carries[k]);
    }
    return {carries[0], carries[1], s.count};
  }

  State over_rows(std::uint32_t seed, int depth, const State& s) const {
    const auto step = [&](X c, X row) {
      const State next = block(seed, depth, {c[0] + row[0], s.b, s.count});
      return ScanResult{{next.a}, {next.b}};
    };
    if (!most_steps_) {
      const ScanResult out = scan(step, {s.a}, {weights_});
      return {out.carry[0], reduce_mean(out.ys[0], {.axes = {0}}), s.count};
    }
    const ScanResult first = step({s.a}, {gather(weights_, 0)});
    const ScanResult second = step(first.carry, {gather(weights_, 1)});
    return {second.carry[0], (first.ys[0] + second.ys[0]) / 2, s.count};
  }

  State recomputed(std::uint32_t seed, int depth, const State& s) const {
    const auto inner = [&](X in) { return floats(block(seed, depth, {in[0], in[1], s.count})); };
    const Outputs out = most_steps_ ? inner(floats(s)) : recompute(inner, floats(s));
    return {out[0], out[1], s.count};
  }

  Output weights_;
  Output table_;
  std::optional<int> most_steps_;
};

/// The value, its gradients, and the gradients of a function of those.
struct Derivatives {
  Graph graph;
  Output x = graph.placeholder<double>("x", {any, 2});
  Output weights = graph.placeholder<double>("weights", {2, 2});
  Output table = graph.placeholder<double>("table", {4, 2});
  Output count = graph.placeholder<int>("count", {});
  Outputs results;

  Derivatives(std::uint32_t seed, std::optional<int> most_steps) {
    const int depth = seed % 4 == 0 ? 3 : 2;
    const State last = ProgramMaker(weights, table, most_steps).block(seed, depth, {x, cos(x), count});
    Output y = reduce_sum(sin(last.a) * last.b);
    results = {y};
    for (int order = 1; order <= 2; ++order) {
      const Outputs slopes = Inputs(gradients(y, {x, weights, table})).outputs();
      results.insert(results.end(), slopes.begin(), slopes.end());
      y = reduce_sum(sin(slopes[0])) + reduce_sum(sin(slopes[1])) + reduce_sum(sin(slopes[2]));
    }
  }

  Callable prepare(bool optimize) const {
    return Session(graph, {.threads = 1, .optimize = optimize}).prepare({x, weights, table, count}, results);
  }
};

TEST_CASE("nested loops and branches agree with their unrolled equivalents, to second order") {
  constexpr int most_steps = 3;
  for (std::uint32_t seed = 1; seed <= 24; ++seed) {
    const Derivatives program(seed, {});
    Callable twin = Derivatives(seed, most_steps).prepare(false);
    Callable runs[] = {program.prepare(true), program.prepare(false)};
    std::mt19937 random(seed);
    const Tensor weights = random_tensor(random, DType::float64, {2, 2});
    const Tensor table = random_tensor(random, DType::float64, {4, 2});
    for (const auto& [steps, rows] : {std::pair(most_steps, 3), {0, 3}, {1, 2}, {most_steps, 1}}) {
      const Tensor x = random_tensor(random, DType::float64, {rows, 2});
      const std::vector<Tensor>& wanted = twin(x, weights, table, steps);
      for (Callable& run : runs) {
        const std::vector<Tensor>& got = run(x, weights, table, steps);
        for (std::size_t i = 0; i < got.size(); ++i) {
          INFO("seed " << seed << ", " << steps << " steps, passes " << (&run == runs) << ", result " << i);
          check_close(got[i], doubles(wanted[i]), 1e-9, 1e-11);
        }
      }
    }
  }
}

// The outer rows have their own weights and numbers of steps, and the inner ones their own x.
std::vector<Tensor> mapped_twice(std::uint32_t seed, RowMapper map) {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {any, any, 2});
  const Output weights = graph.placeholder<double>("weights", {any, 2, 2});
  const Output table = graph.placeholder<double>("table", {4, 2});
  const Output counts = graph.placeholder<int>("counts", {any});
  const auto outer = [&](X own) {
    const auto inner = [&](X row) {
      const State last = ProgramMaker(own[0], table, {}).block(seed, 2, {row[0], cos(row[0]), own[1]});
      const Output y = reduce_sum(sin(last.a) * last.b);
      return Outputs{seed % 3 == 0 ? y + reduce_sum(sin(gradients(y, {own[0]})[0])) : y};
    };
    return map(inner, {x});
  };
  Outputs results = map(outer, {weights, counts});
  for (const Gradient& slope : gradients(sin(results[0]), {x, weights, table})) results.push_back(slope);
  std::mt19937 random(seed);
  return Session(graph).run({{x, random_tensor(random, DType::float64, {5, 3, 2})},
                             {weights, random_tensor(random, DType::float64, {4, 2, 2})},
                             {table, random_tensor(random, DType::float64, {4, 2})},
                             {counts, {3, 0, 1, 2}}},
                            results);
}

TEST_CASE("nested loops and branches give the same under vmap, nested twice, as row by row") {
  for (const unsigned seed : seeds(24)) {
    INFO("seed " << seed);
    check_same(mapped_twice(seed, by_vmap), mapped_twice(seed, by_loop));
  }
}

TEST_CASE("forward mode through nested loops and branches is the transpose of reverse mode") {
  for (const unsigned seed : seeds(24)) {
    INFO("seed " << seed);
    Graph graph;
    std::mt19937 random(seed);
    Outputs xs;
    for (const Shape& shape : {Shape{3, 2}, Shape{2, 2}, Shape{4, 2}})
      xs.push_back(graph.variable(fmt::format("x{}", xs.size()), random_tensor(random, DType::float64, shape)));
    const State last = ProgramMaker(xs[1], xs[2], {}).block(seed, 2, {xs[0], cos(xs[0]), graph.constant(3)});
    const Output y = tile(last.a * last.b, {4, 1});  // With more elements than the xs, it takes forward mode.
    Outputs forward;
    for (const Output& block : jacobians(y, xs)) forward.push_back(block[Slice{0, 3}]);
    Session session(graph);
    session.initialize_variables();
    check_same(session.run({}, forward), session.run({}, jacobians(last.a * last.b, xs)));
  }
}

}  // namespace
}  // namespace symgrad::test
