#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct Layers {
  Output input(const Doubles& values, const Shape& shape) { return graph.constant(Tensor::from(values, shape)); }
  Output random_input(const Shape& shape) { return graph.constant(random_tensor(random, DType::float64, shape)); }
  Doubles run(const Output& value, const std::vector<Feed>& feeds = {}) {
    session.initialize_variables();
    return doubles(session.run(feeds, {value})[0]);
  }
  // Biases start at 0, which would hide their faults.
  void randomize(const layers::Layer& layer) {
    for (const Variable& v : layer.variables()) session.write(v, random_tensor(random, v.dtype(), v.shape()));
  }

  Graph graph;
  Session session{graph};
  std::mt19937 random{1};
};

TEST_CASE_METHOD(Layers, "a dense layer names its variables, and shares them between calls") {
  const layers::Dense dense("hidden", 2, {.activation = relu});
  CHECK_ERROR(dense.variable("weight"), NotFound, "first called");
  const Output first = [&] {
    const auto scope = graph.scope("encoder");
    return dense(input({1, 2}, {2}));
  }();
  const Output x = graph.placeholder<double>("x", {any, any, 2});
  const Output second = layers::Dense(dense)(x);
  CHECK(graph.variables() == dense.variables());
  CHECK(dense.variable("weight").name() == "encoder/hidden/weight");
  CHECK(second.shape() == Shape{any, any, 2});

  session.write(dense.variable("weight"), {1.0, -1.0, 10.0, -10.0});
  session.write(dense.variable("bias"), {0.5, 2.0});
  CHECK(run(first) == Doubles{21.5, 0});
  CHECK(run(second, {{x, Tensor::from<double>({1, 0, 0, 1}, {2, 1, 2})}}) == Doubles{1.5, 1, 10.5, 0});
}

TEST_CASE_METHOD(Layers, "a layer's errors name it and the user's line") {
  const layers::Dense dense("d", 2);
  const auto [made, line] = std::pair(dense(input({1}, {1, 1})), __LINE__);
  CHECK(made.node().location().line == line);
  CHECK_ERROR(dense(input({1, 2}, {1, 2})), InvalidArgument, this_line(), "\"d\"", "[1, 2]", "[2, 2]");
  CHECK_ERROR(dense(graph.placeholder<double>("a", {3, any})), InvalidArgument, "last extent");
  CHECK_ERROR(dense(graph.placeholder<int>("b", {3, 1})), InvalidArgument, "floats");
  CHECK_ERROR(dense(Graph().placeholder<double>("c", {3, 1})), InvalidArgument, "graph");
  CHECK_ERROR(layers::Dense("d", 2)(made), InvalidArgument, "\"d/weight\" is taken");
  CHECK_ERROR(layers::Dense("e", 0), InvalidArgument, this_line(), "units");
  CHECK_ERROR(layers::Conv2D("f", 1)(made), InvalidArgument, this_line(), "rank 4");
  CHECK_ERROR(layers::BatchNorm("g")(made, 0.5), InvalidArgument, "training");
  CHECK_ERROR(layers::MultiHeadAttention("h", 2)(random_input({1, 1, 3})), InvalidArgument, "head_width");
  CHECK_ERROR(layers::Dropout(1), InvalidArgument, "rate");
}

TEST_CASE_METHOD(Layers, "a convolution layer") {
  const layers::Conv2D conv("conv", 1,
                            {.size = {1, 2}, .strides = {1, 2}, .padding = Padding::same, .activation = square});
  const Output y = conv(input({1, 2, 3}, {1, 1, 3, 1}));
  session.write(conv.variable("weight"), {1.0, 2.0});
  session.write(conv.variable("bias"), {1.0});
  CHECK(run(y) == Doubles{36, 16});
}

TEST_CASE_METHOD(Layers, "embeddings") {
  const auto [combiner, pair] = GENERATE(table<layers::Combiner, double>(
      {{layers::Combiner::mean, 2.5}, {layers::Combiner::sum, 5}, {layers::Combiner::sqrt_n, 5 / std::sqrt(2)}}));
  const layers::EmbeddingBag bag("words", 3, 1, {.combiner = combiner});
  const Output ids = graph.constant(Tensor::from<int>({2, 0}, {2}));
  const Output bags = bag(ids, {1, 1}, 3);
  const Output rows = bag(ids);
  session.write(bag.variable("table"), {1.F, 2.F, 4.F});
  check_close(run(bags), {0, pair, 0}, 1e-6);
  CHECK(run(rows) == Doubles{4, 1});
  CHECK(gradients(reduce_sum(bags) + reduce_sum(rows), {bag.variable("table")})[0].is_sparse());
}

TEST_CASE_METHOD(Layers, "layer norm") {
  const layers::LayerNorm norm("norm", {.epsilon = 3});
  const Output y = norm(input({1, 3}, {1, 2}));
  check_close(run(y), {-0.5, 0.5}, 1e-14);
  session.write(norm.variable("gain"), {2.0, 4.0});
  session.write(norm.variable("bias"), {5.0, 5.0});
  check_close(run(y), {4, 7}, 1e-14);
}

TEST_CASE_METHOD(Layers, "batch norm moves its averages in training, and uses them otherwise") {
  const layers::BatchNorm norm("norm", {.momentum = 0.75, .epsilon = 0});
  const Output x = graph.placeholder<double>("x", {any, 1});
  const Output flag = graph.placeholder<bool>("training", {});
  const bool is_fed = GENERATE(false, true);
  const auto apply = [&](const Doubles& batch, bool training) {
    return run(is_fed ? norm(x, flag) : norm(x, training), {{x, batch}, {flag, training}});
  };
  const auto averages = [&] {
    return run(concat({norm.variable("moving_mean"), norm.variable("moving_variance")}, 0));
  };
  check_close(apply({1, 7}, true), {-1, 1}, 1e-14);
  CHECK(averages() == Doubles{1, 3});
  check_close(apply({4}, false), {std::sqrt(3)}, 1e-14);
  apply({NAN}, false);
  apply({}, true);
  CHECK(averages() == Doubles{1, 3});
  CHECK(graph.trainable_variables().size() == 2);

  const Output first = norm(x, true);
  run(gradients(first * norm(x, true), {norm.variable("gain")})[0], {{x, {4.0, 6.0}}});
  CHECK(averages() == Doubles{2.75, 2.125});
}

TEST_CASE_METHOD(Layers, "dropout acts only in training") {
  const Output flag = graph.placeholder<bool>("training", {});
  const Output ones = input(Doubles(1000, 1), {1000});
  const layers::Dropout drop(0.5);
  CHECK(run(drop(ones, false)) == run(ones));
  CHECK(run(drop(ones, flag), {{flag, false}}) == run(ones));
  for (const Doubles& kept : {run(drop(ones, true)), run(drop(ones, flag), {{flag, true}})}) {
    CHECK(std::ranges::count(kept, 0) + std::ranges::count(kept, 2) == 1000);
    CHECK(std::abs(std::ranges::count(kept, 0) - 500) < 80);
  }
}

TEST_CASE_METHOD(Layers, "multi-head attention is plain attention on each head's columns") {
  const layers::MultiHeadAttention layer("attention", 2, {.head_width = 3});
  const Output x = random_input({2, 3, 4});
  const Output memory = random_input({2, 5, 7});
  const Output mask = random_input({2, 1, 5}) > -0.5;
  const Output y = layer(x, {memory, mask});
  randomize(layer);
  const auto affine = [&](const std::string& part, const Output& in) {
    return matmul(in, layer.variable(part + "/weight")) + layer.variable(part + "/bias");
  };
  Outputs heads;
  for (const int head : {0, 1}) {
    const auto own = [&](const char* part, const Output& in) { return split(affine(part, in), 2, 2)[head]; };
    const Output scores = matmul(own("query", x), own("key", memory), {.transpose_b = true}) / std::sqrt(3);
    heads.push_back(matmul(softmax(where(mask, scores, -1e9)), own("value", memory)));
  }
  check_close(run(y), run(affine("output", concat(heads, 2))), 1e-12, 1e-13);

  const layers::MultiHeadAttention causal("causal", 2, {.causal = true});
  const auto start = [](const Output& steps) { return slice(steps, {Slice{}, Slice{0, 2}}); };
  check_close(run(start(causal(x))), run(causal(start(x))), 1e-12);
}

TEST_CASE_METHOD(Layers, "an LSTM and a GRU follow their formulas") {
  const auto logistic = [](double z) { return 1 / (1 + std::exp(-z)); };
  const Doubles xs = {0.5, -1, 2};
  const layers::LSTM lstm("lstm", 1);
  const layers::GRU gru("gru", 1);
  const layers::RecurrentResult from_lstm = lstm(input(xs, {1, 3, 1}));
  const layers::RecurrentResult from_gru = gru(input(xs, {1, 3, 1}));
  CHECK(run(lstm.variable("bias")) == Doubles{0, 1, 0, 0});
  randomize(lstm);
  randomize(gru);
  const auto at = [&](const layers::Layer& layer, const char* name, int gate) {
    return run(layer.variable(name))[gate];
  };
  double cell = 0;
  Doubles hs = {0};
  Doubles gs = {0};
  for (const double x : xs) {
    const auto gate = [&](int k) {
      return x * at(lstm, "weight", k) + hs.back() * at(lstm, "recurrent_weight", k) + at(lstm, "bias", k);
    };
    cell = logistic(gate(1)) * cell + logistic(gate(0)) * std::tanh(gate(2));
    hs.push_back(logistic(gate(3)) * std::tanh(cell));
    const auto in = [&](int k) { return x * at(gru, "weight", k) + at(gru, "bias", k); };
    const auto own = [&](int k) { return gs.back() * at(gru, "recurrent_weight", k) + at(gru, "recurrent_bias", k); };
    const double z = logistic(in(0) + own(0));
    gs.push_back(z * gs.back() + (1 - z) * std::tanh(in(2) + logistic(in(1) + own(1)) * own(2)));
  }
  check_close(run(from_lstm.outputs), {hs.begin() + 1, hs.end()}, 1e-12);
  check_close(run(from_lstm.state[1]), {cell}, 1e-12);
  check_close(run(from_gru.outputs), {gs.begin() + 1, gs.end()}, 1e-12);
}

TEMPLATE_TEST_CASE("padding changes neither the state of a recurrent layer nor its gradient", "", layers::LSTM,
                   layers::GRU) {
  Layers t;
  const TestType layer("rnn", 3, {.reverse = GENERATE(false, true)});
  const Output real = t.random_input({2, 2, 4});
  const Output x = t.graph.placeholder<double>("x", {any, any, 4});
  const Output lengths = t.graph.placeholder<int>("lengths", {any});
  const layers::RecurrentResult expected = layer(real);
  const layers::RecurrentResult padded = layer(x, {.lengths = lengths});
  const Tensor with_nans = Tensor::from(t.run(pad(real, {{0, 0}, {0, 3}, {0, 0}}, NAN)), {2, 5, 4});
  const std::vector<Feed> feeds = {{x, with_nans}, {lengths, {2, 2}}};
  check_close(t.run(padded.outputs, feeds), t.run(pad(expected.outputs, {{0, 0}, {0, 3}, {0, 0}})), 1e-12);
  check_close(t.run(padded.state.back(), feeds), t.run(expected.state.back()), 1e-12);
  for (const Variable& variable : layer.variables()) {
    check_close(t.run(gradients(padded.outputs, {variable})[0], feeds),
                t.run(gradients(expected.outputs, {variable})[0]), 1e-11, 1e-14);
  }
  CHECK_ERROR(t.run(padded.outputs, {{x, with_nans}, {lengths, {2, 6}}}), InvalidArgument, "length");
}

TEST_CASE_METHOD(Layers, "a recurrent layer goes on from a state, and runs backwards") {
  const layers::LSTM forwards("forwards", 3);
  const layers::LSTM backwards("backwards", 3, {.reverse = true});
  const Output x = random_input({2, 4, 2});
  const Outputs halves = split(x, 2, 1);
  check_close(run(forwards(halves[1], {forwards(halves[0]).state}).state[0]), run(forwards(x).state[0]), 1e-12);
  const Output reversed = backwards(x).outputs;
  for (const char* name : {"weight", "recurrent_weight"})
    session.write(backwards.variable(name), session.read(forwards.variable(name)));
  check_close(run(reversed), run(reverse(forwards(reverse(x, {1})).outputs, {1})), 1e-12);
  CHECK_ERROR(forwards(x, {{x}}), InvalidArgument, "state of 2");
}

}  // namespace
}  // namespace symgrad::test
