#include "samples.hpp"

namespace symgrad::test {
namespace {

using X = const Outputs&;
using Numbers = std::vector<std::int64_t>;

const ConvolutionOptions strided = {.strides = {2, 1}, .padding = Padding::same};
const ConvolutionOptions dilated = {.dilations = {1, 2}};
const PoolOptions overlapping = {.size = {3, 2}, .strides = {{2, 1}}, .padding = Padding::same};

// Differentiating a gradient reaches the rules of the backward ops.
template <class Function>
auto gradient_for(int input, Function function) {
  return [=](X x) -> Output { return gradients(square(function(x)), {x[input]})[0]; };
}

Output convolved(X x) { return conv2d(x[0], x[1], strided); }
Output filtered(X x) { return depthwise_conv2d(x[0], x[1], strided); }
Output max_pooled(X x) { return max_pool(x[0], overlapping); }
Output mean_pooled(X x) { return avg_pool(x[0], overlapping); }
Output attended(X x) { return attention(x[0], x[1], x[2], {.causal = true}); }
Output with_all_options(X x) {
  const Output offsets = x[0].graph().constant(Tensor::scalar(1));
  return attention(x[0], x[1], x[2], {.causal = true, .bias = x[3], .offset = offsets});
}
// With fixed draws, since each run of a finite difference would drop other weights.
Output with_dropped_weights(X x) {
  const auto draws = [](const Shape& shape) { return Tensor::from<int>({1912873461, 771236543, 1300021777}, shape); };
  return op_named("Attention",
                  {x[0], x[1], x[2], Tensor::scalar(true), x[3], Tensor::scalar<std::int64_t>(0), draws({3, 1}),
                   draws({3}), Tensor::scalar(1 << 30)},
                  {{"biased", true}, {"drops", true}});
}
Output normed(X x) { return layer_norm(x[0], x[1], x[1]); }

Attrs channels_first(Attrs attrs) {
  attrs.push_back({"data_format", std::string("NCHW")});
  return attrs;
}

const std::vector<Shape> images_and_filter = {{2, 4, 3, 2}, {3, 2, 2, 3}};
const std::vector<Shape> images_and_depthwise_filter = {{2, 4, 3, 2}, {3, 2, 2, 1}};
const std::vector<Shape> query_key_value = {{2, 3, 2}, {2, 4, 2}, {2, 4, 3}};
const std::vector<Shape> groups_and_bias = {{4, 3, 2}, {2, 5, 2}, {2, 5, 1}, {3, 5}};

const AddSamples windows = {
    {"Conv2D", images_and_filter, convolved},
    {"Conv2D", {{1, 3, 4, 4}, {2, 2, 2, 2}}, [](X x) { return conv2d(x[0], x[1], dilated); }},
    {"Conv2D",
     {{1, 2, 3, 3}, {2, 2, 2, 2}},
     [](X x) {
       return op_named("Conv2D", x,
                       channels_first({{"strides", Numbers{1, 1, 1, 2}},
                                       {"padding", std::string("EXPLICIT")},
                                       {"explicit_paddings", Numbers{0, 0, 0, 0, 3, 0, 1, 2}}}));
     }},
    {"Conv2DBackpropInput", images_and_filter, gradient_for(0, convolved)},
    {"Conv2DBackpropFilter", images_and_filter, gradient_for(1, convolved)},
    {"DepthwiseConv2dNative", images_and_filter, filtered},
    {"DepthwiseConv2dNativeBackpropInput", images_and_depthwise_filter, gradient_for(0, filtered)},
    {"DepthwiseConv2dNativeBackpropFilter", images_and_depthwise_filter, gradient_for(1, filtered)},
    {"AvgPool", {{2, 4, 3, 2}}, mean_pooled},
    {"AvgPoolGrad", {{2, 4, 3, 2}}, gradient_for(0, mean_pooled)},
    {"MaxPool", {{2, 4, 3, 2}}, max_pooled},
    {"MaxPool",
     {{2, 4, 2, 3}},
     [](X x) {
       const Numbers pairs = {1, 2, 1, 1};
       return op_named("MaxPool", x,
                       channels_first({{"ksize", pairs}, {"strides", pairs}, {"padding", std::string("VALID")}}));
     }},
    {"MaxPoolGrad", {{2, 4, 3, 2}}, gradient_for(0, max_pooled)},
    {"MaxPoolGradGrad", {{1, 4, 3, 2}}, gradient_for(0, gradient_for(0, max_pooled))},
};

const AddSamples layers = {
    {"BiasAdd", {{2, 3}, {3}}, [](X x) { return bias_add(x[0], x[1]); }},
    {"BiasAdd", {{2, 3, 2}, {3}}, [](X x) { return op_named("BiasAdd", x, channels_first({})); }},
    {"BiasAddGrad", {{2, 3, 2}}, [](X x) { return op_named("BiasAddGrad", x, channels_first({})); }},
    {"L2Loss", {{2, 3}}, [](X x) { return l2_loss(x[0]); }},
    {"Standardize", {{5, 7}, {7}}, normed},
    {"StandardizeGrad", {{2, 5}, {5}}, gradient_for(0, normed)},
    {"Mean", {{3, 4}}, [](X x) { return moments(x[0], {.axes = {0}}).variance; }},
    {"Attention", query_key_value, attended},
    {"Attention", query_key_value,
     [](X x) {
       const Tensor mask = Tensor::from<bool>({1, 0, 1, 1, 0, 0, 0, 0, 0, 1, 0, 0}, {3, 4});
       return attention(x[0], x[1], x[2], {.mask = x[0].graph().constant(mask), .scale = 0.7});
     }},
    {"Attention", groups_and_bias, with_all_options},
    {"Attention", {{2, 3, 2}, {1, 3, 2}, {1, 3, 2}, {2, 1, 3}}, with_dropped_weights},
    {"AttentionGrad", query_key_value, gradient_for(1, attended)},
    {"AttentionGrad", groups_and_bias, gradient_for(1, with_all_options)},
    {"AttentionBiasGrad", groups_and_bias, gradient_for(3, with_all_options)},
    {"SoftmaxCrossEntropyWithLogits", {{3, 4}, {3, 4}}, [](X x) { return softmax_cross_entropy(x[0], softmax(x[1])); }},
    {"SoftmaxCrossEntropyWithLogits",
     {{2, 2, 3}, {2, 2, 3}},
     [](X x) { return softmax_cross_entropy(x[0], softmax(x[1])); }},
};

}  // namespace
}  // namespace symgrad::test
