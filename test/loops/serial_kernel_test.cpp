// What a loop's kernel holds, and how it fails.
#include "agreement.hpp"

namespace symgrad::test {
namespace {

const OpDef& checked_root() {
  static const OpDef op = elementwise_op("CheckedRoot", [](auto x) {
    if (x < 0) throw std::domain_error("below zero");
    return std::sqrt(x);
  });
  return op;
}

TEST_CASE("a user's elementwise op joins a region, and its error still names its line") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any});
  const auto [root, line] = std::pair(apply_op(checked_root(), {x + 1})[0], this_line());
  const Output y = reduce_sum(root * 2);
  std::vector<float> values(1001, 3);
  CHECK_THAT(plan_of({{x, values}}, {y}), ContainsSubstring("Fused(AddV2 CheckedRoot Mul Sum)"));
  check_close(Session(graph).run({{x, values}}, {y})[0], {4004});
  values.back() = -2;
  CHECK_ERROR(Session(graph).run({{x, values}}, {y}), InvalidArgument, line, "CheckedRoot", "below zero");
}

TEST_CASE("errors and NaNs inside a loop's kernel name their line") {
  const bool is_emitted = GENERATE(true, false);
  std::optional<WithoutEmitter> interpreted;
  if (!is_emitted) interpreted.emplace();
  Graph graph;
  const Output xs = graph.placeholder<double>("xs", {any});
  std::string root_line;
  std::string log_line;
  const auto step = [&](const Outputs& c, const Outputs& x) {
    Output root;
    Output logarithm;
    std::tie(root, root_line) = std::pair(apply_op(checked_root(), {x[0] + 2})[0], this_line());
    std::tie(logarithm, log_line) = std::pair(log(x[0]), this_line());
    return ScanResult{{c[0] + root * logarithm}, {}};
  };
  const Output total = scan(step, {0.0}, {xs}).carry[0];
  Session session(graph, {.check_numerics = true});
  CHECK_ERROR(session.run({{xs, {1.0, -3.0, 2.0}}}, {total}), InvalidArgument, root_line, "below zero");
  CHECK_ERROR(session.run({{xs, {1.0, -1.0, 2.0}}}, {total}), NonFinite, log_line, "Log");
  check_close(session.run({{xs, {1.0, 7.0, 2.0}}}, {total})[0], {3 * std::log(7) + 2 * std::log(2)}, 1e-14);
}

TEST_CASE("a while loop in a kernel takes exactly its bound of steps") {
  Graph graph;
  const Output limit = graph.placeholder<double>("limit", {});
  const Output last =
      while_loop([&](const Outputs& c) { return c[0] < limit; }, [](const Outputs& c) { return Outputs{c[0] + 1}; },
                 {limit * 0}, {.max_iterations = 5})[0];
  Session session(graph);
  for (const double steps : {0, 1, 5}) check_close(session.run({{limit, steps}}, {last})[0], {steps}, 0);
  CHECK_ERROR(session.run({{limit, 6}}, {last}), InvalidArgument, "serial_kernel_test.cpp:", "max_iterations, 5 steps");
}

TEST_CASE("a loop over small matrices, with a branch, calls no other kernel in either pass") {
  Graph graph;
  const Output a = graph.placeholder<double>("a", {3, 3});
  const Output ys = graph.placeholder<double>("ys", {any, 3, 1});
  const auto step = [&](const Outputs& c, const Outputs& y) {
    const Output root = cholesky(matmul(transpose(c[0]), c[0]) + eye(graph, 3, DType::float64));
    const Output u = triangular_solve(root, y[0]);
    const Output size = reduce_sum(u * u);
    const Output term = cond(size > 0.5, [&] { return Outputs{log(size)}; }, [&] { return Outputs{size}; })[0];
    return ScanResult{{0.5 * matmul(a, root) + u, c[1] + term}, {}};
  };
  const Output total = scan(step, {a, 0.0}, {ys}).carry[1];
  const Outputs results = {total, gradients(total, {a})[0]};
  std::mt19937 random(1);
  const Tensor matrix = random_tensor(random, DType::float64, {3, 3});
  const Tensor observed = random_tensor(random, DType::float64, {20, 3, 1});
  check_all_ways({a, ys}, results, {{matrix, observed}});
  const Profiler profiler;
  Session(graph).run({{a, matrix}, {ys, observed}}, results);
  CHECK_THAT(profiler.plan(), ContainsSubstring("carry from"));
  // Only the AVX instruction sets trace their ops. Without traces, a map over vectors is a call.
  if (!instruction_set().starts_with("avx")) return;
  const Profile profile = profiler.profile();
  for (const Profile::Op& op : profile.ops) CHECK(op.phase >= 0);
}

TEST_CASE("a loop whose rows are independent is split by rows") {
  Graph graph;
  const Output start = graph.placeholder<float>("start", {any, 24});
  const Output w = graph.placeholder<float>("w", {24, 24});
  const Output xs = graph.placeholder<float>("xs", {12, any, 24});
  const auto step = [&](const Outputs& c, const Outputs& x) {
    const Output next = tanh(matmul(c[0], w) + x[0]);
    return ScanResult{{next}, {next * next}};
  };
  const ScanResult result = scan(step, {start}, {xs});
  const Output loss = reduce_sum(result.ys[0]) + reduce_sum(result.carry[0]);
  std::mt19937 random(1);
  const auto batch = [&](std::int64_t rows) {
    return std::vector<Argument>{random_tensor(random, DType::float32, {rows, 24}),
                                 random_tensor(random, DType::float32, {24, 24}, -0.2, 0.2),
                                 random_tensor(random, DType::float32, {12, rows, 24})};
  };
  const std::vector<Gradient> slopes = gradients(loss, {start, w, xs});
  check_all_ways({start, w, xs}, {result.ys[0], slopes[0], slopes[1], slopes[2]}, {batch(501), batch(3), batch(64)});
  const Profiler profiler;
  Session(graph).prepare({start, w, xs}, {result.carry[0]}).call(batch(501));
  CHECK_THAT(profiler.plan(), Catch::Matchers::Matches(R"([^]*Scan \[\?, 24\], \d+ tasks[^]*call MatMul[^]*)"));

  // Each range of rows writes its part of a stack inside the loop over the steps, with no copy afterwards.
  const std::vector<Argument> rows = batch(501);
  const std::string plan = plan_of({{start, rows[0]}, {w, rows[1]}, {xs, rows[2]}}, {result.ys[0]});
  CHECK(occurrences(plan, "\n      for %") == 1);
}

}  // namespace
}  // namespace symgrad::test
