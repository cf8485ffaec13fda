// The library's layers, and layers of the program's own.
#include "check.hpp"

namespace program {
namespace {

using namespace symgrad::layers;

class Gain : public Layer {
 public:
  explicit Gain(int first) : Layer("gain"), first_(first) { require_positive("first", first); }

  sg::Output operator()(sg::Input input) const {
    const sg::Graph::NameScope scope = enter(input, 1, 2);
    const sg::Output x = input.output();
    return x * weight(x.graph(), "factor", x.dtype(), {width_of(x)}, sg::init::constant(first_), {.trainable = true});
  }

 private:
  int first_;
};

struct TiedEmbedding : Embedding {
  using Embedding::Embedding;
  sg::Output logits(const sg::Output& x) const {
    const auto scope = enter(x);
    return sg::matmul(x, table(x.graph()), {.transpose_b = true});
  }
};

struct LinearCell : Recurrent {
  explicit LinearCell(RecurrentOptions options) : Recurrent("linear", 1, 1, {0.5}, options) {}
  sg::Outputs step(const sg::Output& from_input, const sg::Output& from_state, const sg::Outputs&) const override {
    return {from_input + from_state};
  }
};

template <class Cell>
struct Doubled : Cell {
  using Cell::Cell;
  sg::Outputs step(const sg::Output& input, const sg::Output& state, const sg::Outputs& parts) const override {
    sg::Outputs next = Cell::step(input, state, parts);
    next[0] *= 2;
    return next;
  }
};

void use_embeddings(const sg::Initializer& ones) {
  sg::Graph graph;
  const sg::Output ids = graph.constant(sg::Tensor::from<int>({0, 2, 1, 1}));
  const TiedEmbedding tied("tied", 3, 2, {.initializer = ones, .dtype = sg::DType::float64});
  expect(tied.logits(tied(sg::slice(ids, {sg::Slice{0, 1}}))), {2, 2, 2});
  expect(Embedding("by_place", 3, 1, EmbeddingOptions{ones, sg::DType::float32})(ids), {1, 1, 1, 1});
  expect(Embedding("plain", 3, 5)(ids).shape() == EmbeddingBag("plain_bag", 3, 5)(ids).shape());
  const std::vector<int> bags(4, 0);
  expect(EmbeddingBag("sum", 3, 1, {.combiner = Combiner::sum, .initializer = ones, .dtype = sg::DType::float64})(
             ids, bags, 2),
         {4, 0});
  expect(EmbeddingBag("mean", 3, 1, EmbeddingBagOptions{Combiner::mean, ones, sg::DType::float32})(ids, bags, 1), {1});
  expect(EmbeddingBag("root", 3, 1, {Combiner::sqrt_n, ones})(ids, bags, 1), {2});
}

void use_sequences(const sg::Initializer& ones) {
  sg::Graph graph;
  const sg::Output x = given(graph, {1, 3}, {1, 2, 1});
  const std::unique_ptr<Recurrent> cell = std::make_unique<LinearCell>(RecurrentOptions{true, ones});
  const auto [outputs, state] = (*cell)(x);
  expect(outputs, {5, 3.5});
  const sg::Output one = graph.constant(sg::Tensor::from<int>({1}));
  const RecurrentResult resumed = (*cell)(x, {.initial_state = state, .lengths = one});
  expect(resumed.outputs, {6.5, 0});
  expect(resumed.state[0], {6.5});

  const RecurrentInputs first_step = {{}, one};
  const double gate = 1 / (1 + std::exp(-1));
  const double lstm = gate * std::tanh(gate * std::tanh(1)), gru = (1 - gate) * std::tanh(1);
  expect(LSTM("lstm", 1, {.reverse = false, .initializer = ones})(x, first_step).outputs, {lstm, 0});
  expect(GRU("gru", 1, {false, ones})(x, first_step).outputs, {gru, 0});
  expect(Doubled<LSTM>("lstm2", 1, {false, ones})(x, first_step).state[0], {2 * lstm});
  expect(Doubled<GRU>("gru2", 1, {false, ones})(x, first_step).state[0], {2 * gru});
  expect(LSTM("plain_lstm", 4)(x).state.size() == 2 && GRU("plain_gru", 4)(x).state.size() == 1);

  const MultiHeadAttention causal("causal", 1,
                                  {.causal = true, .head_width = 1, .use_bias = false, .initializer = ones});
  expect(causal(x), {1, 3 - 2 / (1 + std::exp(6))});
  const MultiHeadAttention cross("cross", 2, MultiHeadAttentionOptions{false, 1, true, ones});
  const sg::Output second = graph.constant(sg::Tensor::from<bool>({false, true}));
  expect(cross(x, {.memory = 2 * x, .mask = second}), {12, 12});
  expect(cross(x, AttentionInputs{std::nullopt, second}), {6, 6});
  expect(MultiHeadAttention("plain", 1)(x).shape() == x.shape());
}

}  // namespace

void use_layers() {
  const sg::Initializer ones = sg::init::constant(1);
  use_embeddings(ones);
  use_sequences(ones);

  sg::Graph graph;
  const sg::Output x = given(graph, {1, 3}, {1, 2});
  const Dense dense("dense", 1, {.activation = sg::tanh, .use_bias = true, .initializer = ones});
  expect(dense(x), {std::tanh(4)});
  const Layer& layer = dense;
  expect(layer.name() == "dense" && names_of(layer.variables()) == Strings{"dense/weight", "dense/bias"});
  expect(layer.variable("bias") == graph.variable("dense/bias"));
  const Activation leaky = [](sg::Input in) { return sg::leaky_relu(in, 0.5); };
  expect(Dense("by_place", 1, DenseOptions{leaky, false, ones})(-x), {-2});
  const std::vector<Activation> chain = {Dense("plain", 5), sg::gelu, LayerNorm("plain_norm"), sg::softmax};
  sg::Output y = x;
  for (const Activation& next : chain) y = next(y);
  expect(sg::reduce_sum(y), {1});
  expect(Gain(2)(x), {2, 6});
  expect_error<sg::InvalidArgument>([] { Gain(0); });

  const sg::Output image = sg::reshape(x, {1, 1, 2, 1});
  const Conv2D by_name("by_name", 1,
                       {.size = {1, 2},
                        .strides = {1, 1},
                        .padding = sg::Padding::same,
                        .dilations = {1, 1},
                        .activation = sg::relu,
                        .use_bias = false,
                        .initializer = ones});
  expect(by_name(image), {4, 3});
  expect(Conv2D("conv", 1, Conv2DOptions{{1, 2}, {1, 1}, sg::Padding::valid, {1, 1}, sg::square, true, ones})(image),
         {16});
  expect(Conv2D("plain_conv", 2)(sg::tile(image, {1, 3, 2, 1})).shape() == sg::Shape{1, 1, 2, 2});

  expect(LayerNorm("norm", {.epsilon = 3})(x) + LayerNorm("norm2", LayerNormOptions{3})(x), {-1, 1});
  const sg::Output column = sg::transpose(x);
  const BatchNorm batch_norm("batch_norm", {.momentum = 0.5, .epsilon = 3});
  const sg::Output trained = batch_norm(column, true);
  sg::Session session = started(graph);
  expect(session.run({}, {trained})[0], {-0.5, 0.5});
  expect(session.read(batch_norm.variable("moving_mean")), {1});
  expect(BatchNorm("batch_norm2", BatchNormOptions{0.9, 3})(column, false), {0.5, 1.5});
  expect(BatchNorm("batch_norm3")(column, false), {1 / std::sqrt(1.001), 3 / std::sqrt(1.001)});
  const sg::Output training = graph.placeholder<bool>("training", {});
  expect(session.run({{training, false}}, {Dropout(0.5)(x, training)})[0], {1, 3});
}

}  // namespace program
