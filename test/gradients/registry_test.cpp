#include <algorithm>
#include <random>
#include <symgrad/ops/op_table.hpp>

#include "samples.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {

std::vector<GradientSample>& gradient_samples() {
  static std::vector<GradientSample> samples;
  return samples;
}

Output op_named(std::string_view name, const Inputs& inputs, Attrs attrs) {
  const OpDef* op = detail::standard_ops().find(name);
  REQUIRE(op != nullptr);
  return apply_op(*op, inputs, std::move(attrs))[0];
}

namespace {

std::vector<Tensor> point_for(const GradientSample& sample) {
  std::vector<double> values;
  for (const Shape& shape : sample.shapes) values.resize(values.size() + shape.elements());
  const auto [low, high] = sample.domain;
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = low + (high - low) * (i + 0.37) / values.size();
  std::shuffle(values.begin(), values.end(), std::mt19937(7));
  std::vector<Tensor> point;
  auto next = values.begin();
  for (const Shape& shape : sample.shapes) {
    point.push_back(Tensor::from(std::vector(next, next + shape.elements()), shape));
    next += shape.elements();
  }
  return point;
}

std::vector<std::string> ops_without_samples(const GradientRegistry& registry) {
  std::vector<std::string> missing = registry.differentiable_ops();
  for (const GradientSample& sample : gradient_samples()) std::erase(missing, sample.op);
  return missing;
}

void check_sample(const GradientSample& sample, GradientCheckOptions options) {
  // Wrapping the rule shows that the sample really reaches it.
  GradientRegistry registry = standard_gradients();
  bool is_reached = false;
  registry.replace(sample.op, [&, rule = *registry.find(sample.op)](GradientContext& c) {
    is_reached = true;
    rule(c);
  });
  options.registry = &registry;
  std::optional<Graph> graph;
  const auto function = [&](const Outputs& x) {
    graph = x[0].graph();
    return sample.function(x);
  };
  const GradientReport report = check_gradient(function, point_for(sample), options);
  INFO("passes " << options.session.optimize << ", unknown extents " << options.unknown_extents << ": "
                 << report.worst_entry);
  CHECK(report.passed);
  CHECK(is_reached);
  for (const Node& node : graph->nodes()) {
    if (registry.find(node.op_type()) == nullptr) FAIL("a rule emits " << node.op_type() << ", which has no entry");
  }
}

TEST_CASE("every registered rule agrees with finite differences, to second order") {
  CHECK(ops_without_samples(standard_gradients()) == std::vector<std::string>());
  int row = 0;
  for (const GradientSample& sample : gradient_samples()) {
    INFO("sample " << row++ << ", for " << sample.op);
    CHECK_NOTHROW(check_sample(sample, {.order = 2}));
    CHECK_NOTHROW(check_sample(
        sample, {.order = 2, .unknown_extents = sample.takes_unknown_extents, .session = {.optimize = false}}));
    if (sample.takes_unknown_extents) CHECK_NOTHROW(check_sample(sample, {.order = 2, .unknown_extents = true}));
  }
}

// For any u and v, u · (J v) equals (Jᵀ u) · v.
TEST_CASE("jvp and gradients are each other's transpose, for every registered rule") {
  std::mt19937 random(5);
  for (const GradientSample& sample : gradient_samples()) {
    INFO(sample.op);
    Graph graph;
    Outputs xs;
    Outputs tangents;
    for (const Tensor& value : point_for(sample)) {
      xs.push_back(graph.variable(fmt::format("x{}", xs.size()), value));
      tangents.push_back(graph.constant(random_tensor(random, DType::float64, value.shape())));
    }
    const Output y = sample.function(xs);
    const Output seed = random_normal(graph, shape_of(y), DType::float64);
    Output backward = Input(0).output_like(y);
    const std::vector<Gradient> pulled = gradients(y, xs, {.seed = seed});
    for (std::size_t i = 0; i < xs.size(); ++i) backward += reduce_sum(pulled[i] * tangents[i]);
    Session session(graph);
    const Output forward = reduce_sum(seed * jvp(y, xs, tangents));
    session.initialize_variables();
    const std::vector<Tensor> both = session.run({}, {forward, backward});
    check_close(both[0], doubles(both[1]), 1e-10, 1e-12);
  }
}

TEST_CASE("a rule without a sample is noticed") {
  GradientRegistry registry = standard_gradients();
  registry.add("Unsampled", [](GradientContext&) {});
  CHECK(std::ranges::count(ops_without_samples(registry), "Unsampled") == 1);
}

TEST_CASE("every op has a rule or is explicitly not differentiable") {
  const GradientRegistry registry = standard_gradients();
  for (const auto& [name, op] : detail::standard_ops().all()) {
    INFO(name);
    CHECK(registry.find(name) != nullptr);
  }
  for (const std::string& name : registry.differentiable_ops()) {
    INFO(name);
    CHECK(detail::standard_ops().find(name) != nullptr);
  }
}

TEST_CASE("every op that has both a kernel and an expansion agrees with its expansion") {
  int compared = 0;
  for (const GradientSample& sample : gradient_samples()) {
    Graph graph;
    Outputs inputs;
    for (const Tensor& value : point_for(sample)) inputs.push_back(graph.constant(value));
    gradients(square(sample.function(inputs)), inputs);
    Session session(graph, {.optimize = false});
    session.initialize_variables();
    for (const Node& node : graph.nodes()) {
      if (!node.op().expand || !(node.op().prepare || node.op().map)) continue;
      const Outputs expanded = node.op().expand(node);
      for (std::size_t slot = 0; slot < expanded.size(); ++slot) {
        INFO(node.op_type() << ":" << slot);
        const std::vector<Tensor> both =
            session.run({}, {cast<double>(node.outputs()[slot]), cast<double>(expanded[slot])});
        REQUIRE(both[0].shape() == both[1].shape());
        for (std::int64_t i = 0; i < both[0].size(); ++i) {
          const double wanted = both[1].values<double>()[i];
          REQUIRE_THAT(both[0].values<double>()[i], WithinRel(wanted, 1e-10) || WithinAbs(wanted, 1e-12));
        }
        ++compared;
      }
    }
  }
  CHECK(compared > 0);
}

TEST_CASE("the checker finds a rule that is wrong at first or only at second order") {
  const auto cube = [](const Outputs& x) { return square(x[0]) * x[0]; };
  const std::vector<Tensor> point = {Tensor::from<double>({0.5, -1.5}, {2})};
  CHECK(check_gradient(cube, point, {.order = 4}).passed);

  GradientRegistry registry = standard_gradients();
  registry.replace("Square", [](GradientContext& c) { c.set(0, 2 * stop_gradient(c.input(0)) * c.grad(0)); });
  CHECK(check_gradient(cube, point, {.order = 1, .registry = &registry}).passed);
  const GradientReport report = check_gradient(cube, point, {.order = 2, .registry = &registry});
  CHECK_FALSE(report.passed);
  CHECK_THAT(report.worst_entry, ContainsSubstring("order 2, input 0"));

  registry.replace("Square", [](GradientContext& c) { c.set(0, c.input(0) * c.grad(0)); });
  CHECK_FALSE(check_gradient(cube, point, {.registry = &registry}).passed);
  CHECK_ERROR(check_gradient(cube, {Tensor::scalar(1.0F)}), InvalidArgument, "float64", "registry_test.cpp");
}

}  // namespace
}  // namespace symgrad::test
