#include <set>

#include "fixture.hpp"
#include "support/evaluation.hpp"
#include "support/row_loop.hpp"

namespace symgrad::test {
namespace {

bool has_loop(const Graph& graph) { return std::ranges::count(graph.nodes(), "Scan", &Node::op_type) > 0; }

TEST_CASE_METHOD(Evaluation, "vmap stacks its results, shares what it captures, and needs no loop") {
  dtype = DType::float64;
  const Output rows = value({1, 2, 3, 4, 5, 6}, {3, 2});
  const Output shared = value({10, 20});
  const Output places = graph.variable("places", Tensor::from<int>({1, 0, -1}));
  const Outputs results =
      vmap([&](X row) { return Outputs{reduce_sum(row[0] * shared), shared, row[0][row[1]], shared[row[1]], row[0]}; },
           {rows, places});
  check(results[0], {50, 110, 170});
  check(results[1], {10, 20, 10, 20, 10, 20});
  check(results[2], {2, 3, 6});
  check(results[3], {20, 10, 20});
  check(results[4], {1, 2, 3, 4, 5, 6});
  check(slope(results[0] + results[3], shared), {10, 14});
  CHECK_FALSE(has_loop(graph));
}

TEST_CASE_METHOD(Evaluation, "under vmap, each row takes its own branch and its own number of steps") {
  dtype = DType::float64;
  const Output table = value({1, 10, 100});
  const Output counts = graph.variable("counts", Tensor::from<int>({3, 0, 1}));
  // A row that has finished would read past the table.
  const auto total = [&](X row) {
    const auto step = [&](X c) { return Outputs{c[0] + 1, c[1] + gather(table, c[0] + 3 - row[0])}; };
    return Outputs{while_loop([&](X c) { return c[0] < row[0]; }, step, {0, zeros_like(table[0])})[1]};
  };
  const Output totals = vmap(total, {counts})[0];
  check_unexported(totals, {111, 0, 100});
  CHECK_FALSE(has_loop(graph));
  check_unexported(slope(totals, table), {1, 1, 2});

  // The NaN of a row that takes the other branch must not reach the gradient of the shared matrix.
  const Output matrix = value({2}, {1, 1});
  const auto root = [&](X row) {
    return cond(
        row[0] > 0, [&] { return Outputs{matmul(reshape(sqrt(row[0]), {1, 1}), matrix)}; },
        [&] { return Outputs{zeros_like(matrix)}; });
  };
  const Output roots = vmap(root, {value({4, -1, 9})})[0];
  check_unexported(roots, {4, 0, 6});
  check_unexported(slope(roots, matrix), {5});
  check_unexported(slope(vmap(root, {value({-4, -1})})[0], matrix), {0});
}

TEST_CASE_METHOD(Evaluation, "under vmap, an idle row neither hangs in an inner loop nor spoils a custom gradient") {
  dtype = DType::float64;
  const Output scale = value({3}, {});
  const auto of_row = [&](X row) {
    const auto doubled = [&] {
      // For a negative number, the loop would not end and the value would not be finite.
      const Output large = while_loop([](X c) { return c[0] < 8; }, [](X c) { return Outputs{2 * c[0]}; }, {row[0]})[0];
      const auto rule = [&](GradientContext& c) { c.set(0, c.grad(0) * sqrt(row[0])); };
      return Outputs{large + custom_gradient(scale * sqrt(row[0]), {scale}, rule)};
    };
    return cond(row[0] > 0, doubled, [&] { return Outputs{row[0]}; });
  };
  const Output rows = value({-1, 4, -2, 1});
  const Output results = vmap(of_row, {rows})[0];
  check_unexported(results, {-1, 14, -2, 11});
  check_unexported(slope(results, scale), {3});
  check_unexported(slope(results, rows), {1, 2, 1, 8});
  check_unexported(vmap([&](X row) { return Outputs{slope(of_row(row)[0], row[0])}; }, {rows})[0], {1, 2, 1, 8});
}

TEST_CASE_METHOD(Program, "a row may have the highest rank, also in a gradient") {
  const Output x = graph.placeholder<double>("x", {2, 2});
  const auto of_row = [](X row) { return Outputs{reduce_sum(square(reshape(row[0], {2, 1, 1, 1, 1, 1, 1, 1})))}; };
  check(slope(vmap(of_row, {x})[0], x), {2, 4, 6, 8}, {{x, Tensor::from<double>({1, 2, 3, 4}, {2, 2})}});
}

TEST_CASE("random ops differ from row to row, and a gradient sees the same draws") {
  Graph graph({.seed = 1});
  const Output x = graph.placeholder<double>("x", {any, 40});
  const auto inner = [&](X row) { return Outputs{dropout(row[0], 0.5), random_uniform(graph, {}, DType::float64)}; };
  const Outputs drawn = vmap([&](X /*row*/) { return vmap(inner, {x}); }, {x});
  Session session(graph);
  session.initialize_variables();
  const std::vector<Tensor> got =
      session.run({{x, tensor_of(DType::float64, Doubles(5 * 40, 1), {5, 40})}},
                  {drawn[1], reduce_sum(drawn[0], {.axes = {0}}), gradients(drawn[0], {x})[0]});
  const Doubles numbers = doubles(got[0]);
  CHECK(std::set(numbers.begin(), numbers.end()).size() == 25);
  check_close(got[2], doubles(got[1]), 0);
}

TEST_CASE_METHOD(Program, "values of unequal length may pass within the rows, but may not be their results") {
  const Output x = graph.placeholder<double>("x", {any, 3});
  const std::vector<Feed> at = {{x, Tensor::from<double>({1, 1, 2, 3, 4, 5}, {2, 3})}};
  const Output sums = vmap([](X row) { return Outputs{reduce_sum(unique(row[0]).values)}; }, {x})[0];
  check(sums, {3, 12}, at);
  check(gradients(sums, {x})[0], {0.5, 0.5, 1, 1, 1, 1}, at);
  const auto distinct = [](X row) { return Outputs{unique(row[0]).values}; };
  CHECK_ERROR(start().run(at, vmap(distinct, {x})), InvalidArgument, "unequal length", "[2]", "[3]", this_line());
  CHECK_ERROR(start().run({{x, tensor_of(DType::float64, {}, {0, 3})}}, vmap(distinct, {x})), InvalidArgument,
              "there must be a row");
  const auto window = [](X row) { return Outputs{row[0][Slice{row[1], row[1] + 2}]}; };
  const Output windows = vmap(window, {x, graph.constant({1, 0})})[0];
  check(windows, {1, 2, 3, 4}, at);
  check(gradients(windows, {x})[0], {0, 1, 1, 1, 1, 0}, at);
}

TEST_CASE_METHOD(Program, "vmap names the line and the cause of bad input") {
  const Output x = vector("x");
  const Output y = vector("y");
  const auto first = [](X row) { return Outputs{row[0]}; };
  const Output three = graph.placeholder<double>("three", {3});
  const Output four = graph.placeholder<double>("four", {4, 2});
  CHECK_ERROR(vmap(first, {three, four}), InvalidArgument, "same number of rows", "has 3", "has 4", this_line());
  CHECK_ERROR(start().run({{x, {1.0, 2.0}}, {y, Doubles{1.0}}}, vmap(first, {x, y})), InvalidArgument,
              "numbers of rows", "vmap_test.cpp");
  CHECK_ERROR(vmap(first, {scalar("t")}), InvalidArgument, "scalar", this_line());
  CHECK_ERROR(vmap(first, {}), InvalidArgument, "at least one");
  CHECK_ERROR(vmap([](X) { return Outputs{Graph().constant(1.0)}; }, {x}), InvalidArgument, "graph", this_line());
  const Variable v = graph.variable<double>("v", {}, init::zeros());
  CHECK_ERROR(vmap([&](X row) { return Outputs{assign(v, row[0])}; }, {x}), InvalidArgument, "written", this_line());
  const auto look_up = [&](X row) { return Outputs{gather(y, cast<int>(row[0]))}; };
  const std::string line = fmt::format("vmap_test.cpp:{}", __LINE__ - 1);
  CHECK_ERROR(start().run({{x, {0.0, 7.0}}, {y, {1.0, 2.0}}}, vmap(look_up, {x})), InvalidArgument, "= 7", line);
  const Outputs picked = vmap([&](X row) { return Outputs{y[cast<int>(row[0])]}; }, {x});
  CHECK_ERROR(start().run({{x, {0.0, -3.0}}, {y, {1.0, 2.0}}}, picked), InvalidArgument, "= -3");
}

// Each element minus the first one along the last axis.
OpDef offsets_op(int& calls) {
  const auto kernel = [&calls](const KernelCall& c) {
    ++calls;
    const std::span<const double> x = c.input<double>(0);
    for (std::size_t i = 0; i < x.size(); ++i) c.output<double>(0)[i] = x[i] - x[i - i % c.shape(0)[-1]];
  };
  return {.name = "Offsets",
          .signature = "x: float64 -> y: float64",
          .infer = same_as_input,
          .prepare = plain_kernel(kernel)};
}

TEST_CASE("a user's op runs row by row, until it has a rule") {
  int calls = 0;
  OpDef op = offsets_op(calls);
  const auto calls_for = [&](const VmapOptions& options) {
    Graph graph;
    const Output x = graph.placeholder<double>("x", {any, 2});
    const Outputs y = vmap([&](X row) { return apply_op(op, row); }, {x}, options);
    calls = 0;
    check_close(Session(graph).run({{x, Tensor::from<double>({1, 2, 4, 7, 9, 9}, {3, 2})}}, y)[0], {0, 1, 0, 3, 0, 0});
    return calls;
  };
  CHECK(calls_for({}) == 3);
  BatchingRegistry registry = standard_batching();
  registry.add("Offsets", [](BatchContext& c) { c.apply({c.batched_input(0)}); });
  CHECK(calls_for({&registry}) == 1);
  op.batch = batch_leading_axes;
  CHECK(calls_for({}) == 1);
  registry.replace("Offsets", [](BatchContext&) {});
  CHECK(calls_for({&registry}) == 3);

  CHECK_ERROR(registry.add("Offsets", batch_leading_axes), InvalidArgument, "already", this_line());
  registry.replace("Offsets", [](BatchContext& c) { c.set(0, c.input(0)[0]); });
  CHECK_ERROR(calls_for({&registry}), InvalidArgument, "batching rule gives", "vmap_test.cpp");
  registry.replace("Offsets", [](BatchContext& c) { c.set(0, c.input(1)); });
  CHECK_ERROR(calls_for({&registry}), InvalidArgument, "asks for input 1 of 1");
}

TEST_CASE_METHOD(Program, "forward mode needs no rule for an op that custom_gradient stands in for") {
  static const OpDef twice = elementwise_op("Twice", [](double a) { return 2 * a; });
  const Output t = scalar("t");
  const Output y = apply_op(twice, {t})[0];
  check(jvp(custom_gradient(y, {t}, [](GradientContext& c) { c.set(0, 2 * c.grad(0)); }), {t}, {3}), {6}, {{t, 1}});
  CHECK_ERROR(jvp(sin(y), {t}, {3}), NotFound, "Twice has no gradient");

  // Only the loop's condition needs its second carry.
  const auto step = [&](X c) { return Outputs{c[0] / 2, apply_op(twice, {c[0] / 4})[0]}; };
  const Outputs last = while_loop([](X c) { return c[1] > 1; }, step, {t, t});
  check(jvp(last[0], {t}, {3}), {0.375}, {{t, 8}});
  CHECK_ERROR(jvp(last[1], {t}, {3}), NotFound, "Twice has no gradient");
}

}  // namespace
}  // namespace symgrad::test
