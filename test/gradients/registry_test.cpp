#include <algorithm>
#include <random>
#include <set>
#include <symgrad/autodiff/graph/engine.hpp>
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

namespace {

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

// The value, and then its first and second gradients. None if the function refuses the point.
std::optional<std::vector<Tensor>> derivatives_at(const GradientSample& sample, bool is_known, bool optimize) {
  Graph graph;
  Outputs xs;
  std::vector<Feed> feeds;
  const std::vector<Tensor> point = point_for(sample);
  for (const Tensor& value : point) {
    const Shape shape = is_known ? value.shape() : Shape(std::vector(value.shape().rank(), any));
    feeds.push_back({xs.emplace_back(graph.placeholder<double>(fmt::format("x{}", xs.size()), shape)), value});
  }
  Session session(graph, {.threads = 1, .optimize = optimize});
  Outputs results;
  try {
    results = {sample.function(xs)};
    session.initialize_variables();
    session.run(feeds, results);
  } catch (const InvalidArgument&) {
    return {};
  } catch (const std::out_of_range&) {  // The sample takes a part that an empty operand lacks.
    return {};
  }
  Outputs ys = {square(results[0])};
  for (int order = 1; order <= 2; ++order) {
    ys = Inputs(gradients(ys, xs)).outputs();
    results.insert(results.end(), ys.begin(), ys.end());
  }
  const std::vector<Tensor> values = session.run(feeds, results);
  for (std::size_t i = 1; i < values.size(); ++i) CHECK(values[i].shape() == point[(i - 1) % point.size()].shape());
  return values;
}

// Variants of `shapes`: each distinct extent replaced by 0 everywhere, and each single axis replaced by 1.
std::vector<std::vector<Shape>> shapes_near(const std::vector<Shape>& shapes) {
  const auto with = [&](std::int64_t extent, const auto& is_replaced) {
    std::vector<Shape> changed;
    for (const Shape& shape : shapes) {
      std::vector<std::int64_t> dims(shape.begin(), shape.end());
      for (int axis = 0; axis < shape.rank(); ++axis) dims[axis] = is_replaced(shape, axis) ? extent : dims[axis];
      changed.emplace_back(dims);
    }
    return changed;
  };
  std::vector<std::vector<Shape>> all;
  std::set<std::int64_t> seen;
  for (const Shape& shape : shapes) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const std::int64_t extent = shape[axis];
      if (seen.insert(extent).second) all.push_back(with(0, [&](const Shape& s, int a) { return s[a] == extent; }));
      if (extent > 1) all.push_back(with(1, [&](const Shape& s, int a) { return &s == &shape && a == axis; }));
    }
  }
  return all;
}

TEST_CASE("extents of 0 and 1 are refused or differentiated alike, whether they are known early or only in the run") {
  int row = 0;
  int accepted = 0;
  for (GradientSample sample : gradient_samples()) {
    INFO("sample " << row++ << ", for " << sample.op);
    for (const std::vector<Shape>& shapes : shapes_near(sample.shapes)) {
      sample.shapes = shapes;
      std::string text;
      for (const Shape& shape : shapes) text += to_string(shape);
      INFO(text);
      std::optional<std::vector<Tensor>> early;
      std::optional<std::vector<Tensor>> late;
      CHECK_NOTHROW(early = derivatives_at(sample, true, false));
      try {
        late = derivatives_at(sample, !sample.takes_unknown_extents, true);
      } catch (const InvalidArgument& error) {
        INFO(error.what());
        CHECK_FALSE(early.has_value());
      }
      // A run does not check the branch that it skips, and may find nothing wrong with no elements.
      const bool may_pass_late = late && (sample.op == "If" || late->front().size() == 0);
      CHECK((early.has_value() == late.has_value() || may_pass_late));
      if (!early || !late) continue;
      if (!std::ranges::all_of(doubles(early->front()), [](double y) { return std::isfinite(y); })) continue;
      ++accepted;
      for (std::size_t i = 0; i < early->size(); ++i) check_close(late->at(i), doubles(early->at(i)), 1e-9, 1e-9);
    }
  }
  CHECK(accepted > row);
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
      if (!node.op().expand || !(node.op().prepare || node.op().engine->map)) continue;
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
