#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct Tuning {
  Output random_input(const Shape& shape, DType dtype = DType::float32) {
    return graph.constant(random_tensor(random, dtype, shape));
  }
  Doubles run(const Output& value) {
    session.initialize_variables();
    return doubles(session.run({}, {value})[0]);
  }
  // One of each layer, on [2, 3, 4].
  Output all_layers(const std::string& name, Output x, bool trainable, std::optional<DType> dtype) {
    using namespace layers;
    const auto scope = graph.scope(name);
    const auto with = [&]<class Options>(Options options) {
      options.trainable = trainable;
      options.variable_dtype = dtype;
      return options;
    };
    const Output ids = graph.constant({2, 0, 1});
    x += Embedding("embedding", 3, 4, with(EmbeddingOptions{.dtype = x.dtype()}))(ids);
    x += EmbeddingBag("bag", 3, 4, with(EmbeddingBagOptions{.dtype = x.dtype()}))(ids, graph.constant({0, 0, 2}), 3);
    x = Dense("dense", 4, with(DenseOptions{}))(x);
    x = Conv1D("conv1d", 4, with(ConvNDOptions<1>{.padding = Padding::same}))(x);
    x = Conv2D("conv2d", 4, with(Conv2DOptions{.padding = Padding::same}))(expand_dims(x, 0))[0];
    x = LayerNorm("layer_norm", with(LayerNormOptions{}))(x);
    x = GroupNorm("group_norm", 2, with(LayerNormOptions{}))(x);
    x = InstanceNorm("instance_norm", with(LayerNormOptions{}))(x);
    x = BatchNorm("batch_norm", with(BatchNormOptions{}))(x, true);
    x = PReLU("prelu", with(PReLUOptions{}))(x);
    x = LSTM("lstm", 4, with(RecurrentOptions{}))(x).outputs;
    return GRU("gru", 4, with(RecurrentOptions{}))(x).outputs;
  }

  Graph graph;
  Session session{graph};
  std::mt19937 random{1};
};

TEST_CASE_METHOD(Tuning, "training passes through frozen layers and changes nothing in them") {
  const Variable x = graph.variable("x", random_tensor(random, DType::float32, {2, 3, 4}));
  const Operation train = Adam().minimize(reduce_sum(all_layers("frozen", x, false, {})));
  CHECK(graph.trainable_variables() == std::vector{x});
  session.initialize_variables();
  Session untrained(graph);
  untrained.initialize_variables();
  session.run({}, {}, {train});
  for (const Variable& v : variables_under(graph, "frozen"))
    CHECK(detail::same_bits(session.read(v), untrained.read(v)));
  CHECK(!detail::same_bits(session.read(x), untrained.read(x)));
  CHECK_ERROR(layers::Dense("bad", 1, {.variable_dtype = DType::int32}), InvalidArgument, "\"bad\"", "must be a float");
}

TEST_CASE_METHOD(Tuning, "variables in another dtype give the results and gradients of their values") {
  const auto [stored, computed] =
      GENERATE(std::pair(DType::bfloat16, DType::float32), std::pair(DType::float16, DType::float32),
               std::pair(DType::float32, DType::float64));
  const Output x = random_input({2, 3, 4}, computed);
  const Output narrow = all_layers("narrow", x, true, stored);
  const Output wide = all_layers("wide", x, true, {});
  for (const Variable& v : variables_under(graph, "narrow")) {
    if (!v.trainable()) continue;
    CHECK(v.dtype() == stored);
    session.write(v, random_tensor(random, stored, v.shape()));
    session.write(graph.variable("wide" + v.name().substr(6)), session.read(v).cast(computed));
  }
  CHECK(graph.variable("narrow/batch_norm/moving_mean").dtype() == DType::float32);
  CHECK(narrow.dtype() == computed);
  check_close(run(narrow), run(wide), 1e-5, 1e-6);
  const Output weight_gradient = gradients(narrow, {graph.variable("narrow/dense/weight")})[0];
  check_close(run(weight_gradient), run(gradients(wide, {graph.variable("wide/dense/weight")})[0]),
              std::max(1e-4, detail::limits_of(stored).epsilon), 1e-6);
  if (detail::is_short_float(stored)) CHECK(gradients(narrow, {graph.variable("narrow/bag/table")})[0].is_sparse());
}

TEST_CASE_METHOD(Tuning, "layers on 16-bit inputs have 16-bit variables") {
  const Output y = all_layers("net", random_input({2, 3, 4}, DType::bfloat16), true, {});
  CHECK(y.dtype() == DType::bfloat16);
  for (const Variable& v : graph.trainable_variables()) CHECK(v.dtype() == DType::bfloat16);
  CHECK(std::ranges::all_of(run(y), [](double h) { return h != 0 && std::abs(h) <= 1; }));
}

TEST_CASE("losses, norms and dropout compute 16-bit floats in float32, and round once") {
  const DType dtype = GENERATE(DType::float16, DType::bfloat16);
  const auto results = [&](DType given) {
    std::mt19937 random(1);
    Graph graph;
    const auto input = [&](const char* name, const Shape& shape) -> Output {
      return graph.variable(name, random_tensor(random, dtype, shape, 1, 3).cast(given));
    };
    const Output x = input("x", {3, 5, 8});
    const Output z = input("z", {3, 5, 8});
    const Output gain = input("gain", {8});
    const Output labels = broadcast_to(graph.constant({0, 7, -1, 2, 3}), {3, 5});
    const Outputs all = {dropout(x, 0.1),
                         squared_error(x, 0.1),
                         huber_loss(x, z, 0.3),
                         sigmoid_cross_entropy(x, z),
                         mean_squared_error(x, z),
                         mean_absolute_error(x, z),
                         cross_entropy(x, labels, {-1, 0.1, gain}),
                         mean_cross_entropy(x, labels, {-1, 0.1, gain}),
                         moments(x, {.axes = {1}}).variance,
                         layer_norm(x, gain, 0.1),
                         group_norm(x, 2, gain, gain),
                         batch_norm(x, gain, 0.1),
                         batch_norm(x, gain, 0.1, gain, gain),
                         layers::BatchNorm("norm")(x, true)};
    Session session(graph, {.optimize = false});
    session.initialize_variables();
    return session.run({}, all);
  };
  const std::vector<Tensor> narrow = results(dtype);
  const std::vector<Tensor> wide = results(DType::float32);
  for (std::size_t i = 0; i < wide.size(); ++i) {
    CAPTURE(i);
    CHECK(detail::same_bits(narrow[i], wide[i].cast(dtype)));
  }
}

TEST_CASE_METHOD(Tuning, "a scope is whole parts of names, without training state") {
  const Variable w = graph.variable<float>("net/a/w", {}, init::zeros());
  const Variable other = graph.variable<float>("net_2/w", {}, init::zeros());
  const Variable b = graph.variable<float>("net/b", {}, init::zeros(), {.trainable = false});
  (void)Adam().minimize(w * other);
  CHECK(variables_under(graph, "net") == std::vector{w, b});
  CHECK(variables_under(graph, "net/a/") == std::vector{w});
  CHECK(variables_under(graph, "net/b") == std::vector{b});
  CHECK(variables_under(graph, "") == std::vector{w, other, b});
  CHECK_ERROR(variables_under(graph, "ne"), NotFound, this_line(), "\"ne\"");
}

TEST_CASE_METHOD(Tuning, "a scope is copied to another, at once or at a rate") {
  const Variable w = graph.variable("online/w", Tensor::from<float>({4, 8}));
  graph.variable("online/count", Tensor::scalar(7));
  const Variable target = graph.variable<float>("target/w", {2}, init::zeros(), {.trainable = false});
  const Variable count = graph.variable("target/count", Tensor::scalar(0));
  const Operation train = Momentum({.learning_rate = 1}).minimize(reduce_sum(w));
  session.initialize_variables();
  session.run({}, {}, {copy_variables(graph, "online", "target", {.rate = 0.25})});
  CHECK(run(target) == Doubles{1, 2});
  CHECK(run(count) == Doubles{7});
  const Operation copy = copy_variables(graph, "online/", "target");
  CHECK_THROWS_AS(session.run({}, {gather(w, count)}, {copy}), InvalidArgument);
  CHECK(run(target) == Doubles{1, 2});
  session.run({}, {}, {train, copy});
  CHECK(run(target) == Doubles{4, 8});
  CHECK(run(w) == Doubles{3, 7});

  graph.variable("narrow/w", Tensor::from<float>({1, 3}).cast(DType::bfloat16));
  graph.variable("narrow/count", Tensor::scalar(0));
  session.initialize_variables();
  session.run({}, {}, {copy_variables(graph, "narrow", "target", {.rate = 0.5})});
  CHECK(run(target) == Doubles{2.5, 5.5});

  graph.variable<float>("other/w", {3}, init::zeros());
  graph.variable<float>("other/extra", {}, init::zeros());
  CHECK_ERROR(copy_variables(graph, "online", "other"), InvalidArgument, this_line(), "float32[3]", "\"online/extra\"",
              "no target \"other/count\"");
  CHECK_ERROR(copy_variables(graph, "online", "online/w"), InvalidArgument, "overlap");
  CHECK_ERROR(copy_variables(graph, "online", "target", {.rate = 2}), InvalidArgument, "rate");
}

TEST_CASE_METHOD(Tuning, "batch norm trains inside recompute as it does outside") {
  const int depth = GENERATE(1, 2);
  const Output x = graph.placeholder<double>("x", {any, 3});
  const Output training = graph.placeholder<bool>("training", {});
  using Block = std::function<Outputs(const Outputs&)>;
  const auto train = [&](const std::string& name, int nesting) {
    const auto scope = graph.scope(name);
    const layers::Dense dense("dense", 3, {.activation = tanh});
    const layers::BatchNorm norm("norm", {.momentum = 0.75});
    Block block = [&](const Outputs& in) { return Outputs{norm(dense(norm(in[0], true)), training)}; };
    for (int i = 0; i < nesting; ++i) block = [block](const Outputs& in) { return recompute(block, in); };
    const Output loss = reduce_sum(sin(block(block({x}))[0]));
    std::vector<Variable> weights = variables_under(graph, name);
    std::erase_if(weights, [](const Variable& v) { return !v.trainable(); });
    return GradientDescent({.learning_rate = 0.1}).minimize(loss, weights);
  };
  const std::vector<Operation> steps = {train("plain", 0), train("recomputed", depth)};
  session.initialize_variables();
  session.run({}, {}, {copy_variables(graph, "plain", "recomputed")});
  for (const bool flag : {true, false, true}) {
    const Tensor batch = random_tensor(random, DType::float64, {5, 3});
    for (const Operation& step : steps) session.run({{x, batch}, {training, flag}}, {}, {step});
  }
  CHECK(run(graph.variable("plain/norm/moving_mean")) != Doubles(3, 0));
  for (const Variable& v : variables_under(graph, "plain")) {
    check_close(run(graph.variable("recomputed" + v.name().substr(5))), run(v), 1e-11, 1e-13);
  }
}

TEST_CASE_METHOD(Tuning, "the effects of a recomputed block run once, and other writes are refused") {
  const Variable x = graph.variable("x", Tensor::scalar(3.F));
  const Variable sum = graph.variable("sum", Tensor::scalar(0.F));
  const auto counting = [&](const Outputs& in) {
    return Outputs{with_effects(square(in[0]), {group({assign_add(sum, 2 * in[0]), assign_add(sum, 1)})})};
  };
  const Output y = recompute(counting, {x})[0];
  session.initialize_variables();
  CHECK(session.run({}, {y, gradients(y, {x})[0]})[1].item<float>() == 6);
  CHECK(run(sum) == Doubles{7});
  const auto using_it = [&](const Outputs& in) { return Outputs{value_after(sum, assign_add(sum, in[0]))}; };
  CHECK_ERROR(recompute(using_it, {x}), InvalidArgument, "cannot be written inside");
  const auto branching = [&](const Outputs& in) {
    return cond(in[0] > 0, [&] { return counting(in); }, [&] { return in; });
  };
  CHECK_ERROR(recompute(branching, {x}), InvalidArgument, "cannot be written inside");
}

TEST_CASE_METHOD(Tuning, "weighted bags have gradients for the weights, and a sparse one for the table") {
  const auto [combiner, expected] =
      GENERATE(std::pair(layers::Combiner::sum, Doubles{19, 26, 0, 0, -6, -8}),
               std::pair(layers::Combiner::mean, Doubles{19. / 7, 26. / 7, 0, 0, 3, 4}),
               std::pair(layers::Combiner::sqrt_n, Doubles{19. / 5, 26. / 5, 0, 0, -3, -4}));
  const layers::EmbeddingBag bag("bag", 3, 2, {.combiner = combiner, .dtype = DType::float64});
  const Output weights = graph.variable("weights", Tensor::from<double>({4, 3, -2}));
  const Output ids = graph.constant({0, 2, 1});
  const Output y = bag(ids, graph.constant({0, 0, 2}), 3, weights);
  session.write(bag.variable("table"), {1.0, 2.0, 3.0, 4.0, 5.0, 6.0});
  check_close(run(y), expected, 1e-14);
  const std::vector<Gradient> slopes = gradients(y, {bag.variable("table"), weights});
  CHECK(slopes[0].is_sparse());
  CHECK(std::ranges::none_of(run(slopes[1]), [](double slope) { return std::isnan(slope); }));
  if (combiner == layers::Combiner::sum) {
    CHECK(run(slopes[0]) == Doubles{4, 4, -2, -2, 3, 3});
    CHECK(run(slopes[1]) == Doubles{3, 11, 7});
  }
  CHECK_ERROR(bag(ids, ids, 3, graph.constant({1.0})), InvalidArgument, this_line(), "weights");
  CHECK_ERROR(run(bag(ids, ids - 1, 3, weights)), InvalidArgument, "negative");
  CHECK_THROWS_AS(run(bag(ids, ids, 2, weights)), InvalidArgument);
}

}  // namespace
}  // namespace symgrad::test
