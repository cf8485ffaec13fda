#include "support/onnx_round_trip.hpp"

namespace symgrad::test {
namespace {

// With the gradients of the input and of the weights, to second order.
void check_layer(std::string_view name, const Shape& declared, const Shape& fed,
                 const std::function<Output(const Output&)>& layer) {
  std::mt19937 random(1);
  Graph graph;
  const Output x = graph.placeholder<float>("x", declared);
  const Output y = layer(x);
  Outputs xs = Inputs(graph.trainable_variables()).outputs();
  xs.push_back(x);
  Session session(graph);
  session.initialize_variables();
  for (const Variable& weight : graph.trainable_variables()) {
    session.write(weight, random_tensor(random, weight.dtype(), weight.shape(), -0.5, 0.5));
  }
  const std::map<std::string, Tensor> inputs = {{"x", random_tensor(random, DType::float32, fed)}};
  for (const int order : {0, 1, 2}) {
    INFO(name << " on " << to_string(declared) << ", order " << order);
    CHECK_NOTHROW(check_round_trip(name, {session, inputs, with_derivatives(y, xs, order)}));
  }
}

// With a free batch, and then with all extents free but the last.
void check_layer(std::string_view name, const Shape& fed, const std::function<Output(const Output&)>& layer) {
  std::vector<std::int64_t> declared(fed.begin(), fed.end());
  declared[0] = any;
  check_layer(name, declared, fed, layer);
  std::fill(declared.begin(), declared.end() - 1, any);
  if (fed.rank() > 2) check_layer(name, declared, fed, layer);
}

Output ids_from(const Output& x) { return cast<std::int64_t>(3 * x + 3); }

TEST_CASE("dense layers, norms and embeddings come back from ONNX", "[onnx]") {
  using namespace layers;
  using X = const Output&;
  check_layer("dense", {3, 4}, [](X x) { return Dense("dense", 5, {.activation = gelu})(x); });
  check_layer("dense", {3, 2, 4}, [](X x) { return Dense("dense", 5, {.activation = silu})(x); });
  check_layer("layer_norm", {3, 2, 4}, [](X x) { return LayerNorm("norm")(x); });
  check_layer("batch_norm", {3, 2, 4}, [](X x) { return BatchNorm("norm")(x, false); });
  check_layer("batch_norm", {3, 4}, [](X x) { return BatchNorm("norm")(x, false); });
  check_layer("group_norm", {2, 3, 2, 4},
              [](X x) { return GroupNorm("norm", 2)(Conv2D("conv", 4, {.size = {2, 1}})(x)); });
  check_layer("residual_norm", {3, 2, 4}, [](X x) { return exp(standardize(x + tanh(x))); });
  check_layer("instance_norm", {2, 3, 4}, [](X x) { return InstanceNorm("norm")(x); });
  check_layer("hard", {3, 8}, [](X x) { return hard_swish(4 * x) + hard_sigmoid(4 * x, {0.3, 0.4}) + mish(x); });
  check_layer("prelu", {3, 2, 4}, [](X x) { return PReLU("prelu")(x); });
  check_layer("dropout", {3, 4}, [](X x) { return Dropout(0.5)(x, false); });
  check_layer("embedding", {3, 4}, [](X x) { return Embedding("table", 6, 3)(ids_from(x)); });
  for (const Combiner combiner : {Combiner::mean, Combiner::sum, Combiner::sqrt_n}) {
    check_layer("embedding_bag", {1, 5}, [&](X x) {
      return EmbeddingBag("table", 6, 3, {.combiner = combiner})(ids_from(x)[0], {0, 0, 2, 2, 2}, 4);
    });
  }
}

TEST_CASE("attention and recurrent layers come back from ONNX", "[onnx]") {
  using namespace layers;
  using X = const Output&;
  check_layer("attention", {2, 3, 4}, [](X x) { return MultiHeadAttention("attention", 2)(x); });
  check_layer("causal", {2, 3, 4}, [](X x) { return MultiHeadAttention("attention", 2, {.causal = true})(x); });
  check_layer("lstm", {2, 3, 4}, [](X x) { return LSTM("lstm", 3)(x).outputs; });
  check_layer("gru", {2, 3, 4},
              [](X x) { return GRU("gru", 3, {.reverse = true})(x, {.lengths = range(0, dim(x, 0)) + 2}).state[0]; });
}

TEST_CASE("convolutions and pools come back from ONNX", "[onnx]") {
  using namespace layers;
  using X = const Output&;
  const Shape images = {2, 8, 7, 4};
  for (const Padding padding : {Padding::valid, Padding::same}) {
    check_layer("conv", images, [&](X x) { return Conv2D("conv", 3, {.padding = padding, .activation = tanh})(x); });
    check_layer("strided", images, [&](X x) {
      return Conv2D("conv", 6, {.size = {3, 2}, .strides = {2, 3}, .padding = padding, .groups = 2})(x);
    });
    check_layer("dilated", images,
                [&](X x) { return Conv2D("conv", 2, {.padding = padding, .dilations = {2, 1}})(x); });
    check_layer("depthwise", images, [&](X x) {
      const Variable filter = x.graph().variable<float>("filter", {3, 3, 4, 2}, init::zeros());
      return depthwise_conv2d(x, filter, {.strides = {2, 2}, .padding = padding});
    });
    check_layer("transposed", images,
                [&](X x) { return Conv2DTranspose("up", 2, {.strides = {2, 2}, .padding = padding})(x); });
    check_layer("max_pool", images,
                [&](X x) { return max_pool(x, {.size = {3, 2}, .strides = {{2, 2}}, .padding = padding}); });
    check_layer("avg_pool", images,
                [&](X x) { return avg_pool(x, {.size = {3, 2}, .strides = {{2, 1}}, .padding = padding}); });
  }
  check_layer("padded", images,
              [](X x) { return Conv2D("conv", 2, {.strides = {2, 2}, .pad_before = {1, 3}, .pad_after = {2, 0}})(x); });
  check_layer("conv1d", {2, 7, 3}, [](X x) { return max_pool1d(Conv1D("conv", 2)(x)); });
  check_layer("conv1d_transpose", {2, 7, 3}, [](X x) { return Conv1DTranspose("up", 2, {.strides = {2}})(x); });
  check_layer("conv3d", {2, 4, 5, 4, 2}, [](X x) { return avg_pool3d(Conv3D("conv", 2)(x)); });
  check_layer("conv3d_transpose", {2, 2, 3, 2, 2}, [](X x) { return Conv3DTranspose("up", 2)(x); });
}

}  // namespace
}  // namespace symgrad::test
