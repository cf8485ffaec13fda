#include "fixture.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

Output rosenbrock(const Output& x) {
  const Output head = slice(x, {Slice{.stop = -1}});
  return reduce_sum(100 * square(slice(x, {Slice{1}}) - square(head)) + square(1 - head));
}

TEST_CASE_METHOD(Program, "L-BFGS solves the Rosenbrock function of 100 dimensions from the origin") {
  const Variable x = graph.variable<double>("x", {100}, init::zeros());
  const LBFGS lbfgs(rosenbrock(x));
  Session session = start();
  const LBFGSResult result = lbfgs.minimize(session);
  CHECK(result.stop == LBFGSStop::gradient_tolerance);
  CHECK(result.loss < 1e-10);
  CHECK(result.evaluations < 800);
  CHECK(session.run({}, {rosenbrock(x)})[0].item<double>() == result.loss);
  check_close(session.read(x), Doubles(100, 1), 1e-7);
}

TEST_CASE_METHOD(Program, "L-BFGS keeps its history in variables, and goes on from it bit for bit") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const Variable x = graph.variable("x", dtype, {6}, init::zeros());
  const Variable unused = variable("unused", {1}, {});
  const LBFGS stepwise(rosenbrock(x), {.history = 3, .max_iterations = 1});
  const LBFGS at_once(rosenbrock(x), {.history = 3, .max_iterations = 12, .name = "Other"});
  std::vector<std::string> names;
  for (const Variable& each : get_optimizer_variables(stepwise)) names.push_back(each.name());
  CHECK(names == std::vector<std::string>{"LBFGS/rows", "x/LBFGS", "x/LBFGS_1"});
  CHECK_FALSE(stepwise.get_slot(unused, "s"));

  Session session = start();
  CHECK(stepwise.minimize(session).stop == LBFGSStop::max_iterations);
  CHECK(doubles(session.read_rows(*stepwise.get_slot(x, "s"), {0})) == doubles(session.read(x)));
  for (int i = 1; i < 6; ++i) stepwise.minimize(session);
  const TemporaryFolder folder;
  save_checkpoint(session, folder / "half.safetensors");
  session = Session(graph);
  restore_checkpoint(session, folder / "half.safetensors");
  CHECK_THAT(to_string(state_report(session)), ContainsSubstring("x/LBFGS_1"));
  for (int i = 6; i < 12; ++i) stepwise.minimize(session);
  Session other = start();
  CHECK(at_once.minimize(other).iterations == 12);
  CHECK(doubles(session.read(x)) == doubles(other.read(x)));
  CHECK(doubles(session.read(*stepwise.get_slot(x, "y"))) == doubles(other.read(*at_once.get_slot(x, "y"))));
}

TEST_CASE_METHOD(Program, "L-BFGS steps back from where the loss is not finite, and copes with any scale") {
  const Variable x = variable("x", {0.5}, {});
  const Output scale = scalar("scale");
  const LBFGS lbfgs(scale * (100 * x - log(x)), {.gradient_tolerance = 0});
  for (const double factor : {1.0, 1e-100, 1e100}) {
    Session session = start();
    lbfgs.minimize(session, {{scale, factor}});
    check_close(session.read(x), {0.01}, 1e-7);
  }
}

TEST_CASE_METHOD(Program, "L-BFGS fits several variables to feeds, with a sparse gradient and fixed noise") {
  const Variable table = variable("table", {0, 0, 5}, {3});
  const Variable offset = graph.variable<float>("offset", {}, init::zeros());
  const Output targets = vector("targets");
  const Output noise = 1 + random_uniform(graph, {2}, DType::float64);
  const Output loss = reduce_sum(noise * square(gather(table, {1, 0}) - targets)) + square(cast<double>(offset) - 4);
  const LBFGS lbfgs(loss, {.gradient_tolerance = 1e-6});
  Session session = start();
  CHECK(lbfgs.minimize(session, {{targets, {2.0, 3.0}}}).converged());
  check_close(session.read(table), {3, 2, 5});
  check_close(session.read(offset), {4});
}

TEST_CASE_METHOD(Program, "L-BFGS says why it stopped, and changes nothing if it fails") {
  const Variable x = variable("x", {1}, {});
  const auto stop_of = [&](const Output& loss, const LBFGSOptions& options = {}) {
    const LBFGS lbfgs(loss, options);
    Session session = start();
    return lbfgs.minimize(session).stop;
  };
  CHECK(stop_of(log(-x)) == LBFGSStop::not_finite);
  CHECK(stop_of(square(x - 1)) == LBFGSStop::gradient_tolerance);
  CHECK(stop_of(pow(x - 0.3, 4) + 1, {.gradient_tolerance = 0, .loss_tolerance = 1e-6}) == LBFGSStop::loss_tolerance);
  const Output uphill = custom_gradient(square(x), {x}, [](GradientContext& c) { c.set(0, -c.grad(0)); });
  CHECK(stop_of(uphill) == LBFGSStop::line_search_failed);

  const LBFGS doomed(square(x + 5) + 0 * gather(graph.constant(Tensor::from<double>({0, 0}, {2})), cast<int>(x)));
  Session session = start();
  CHECK_ERROR(doomed.minimize(session), InvalidArgument, "lbfgs_test.cpp:");
  check_close(session.read(x), {1});
  CHECK_ERROR(LBFGS(square(x), {.history = 0}), InvalidArgument, this_line(), "history");
  CHECK_ERROR(LBFGS(square(x), {.curvature = 1e-5}), InvalidArgument, this_line(), "below curvature");
  CHECK_ERROR(LBFGS(stack({x, x})), InvalidArgument, this_line(), "scalar");
  CHECK_ERROR(LBFGS(scalar("alone")), InvalidArgument, this_line(), "depends on none");
}

}  // namespace
}  // namespace symgrad::test
