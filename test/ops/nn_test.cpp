// The convolution, pooling, normalization and attention kernels, at sizes that reach their blocks and threads.
#include <random>
#include <symgrad/symgrad.hpp>

#include "support/catch.hpp"

namespace symgrad {
namespace {

using std::int64_t;

Tensor noise(const Shape& shape) {
  std::mt19937 random(static_cast<unsigned>(shape.elements()));
  std::vector<double> values(shape.elements());
  for (double& value : values) value = std::uniform_real_distribution(-1.0, 1.0)(random);
  return Tensor::from(values, shape);
}

// Variables, unlike constants, are not folded.
Output value_of(Graph& graph, const Tensor& tensor, DType dtype) {
  return cast(graph.variable(fmt::format("v{}", graph.variables().size()), tensor), dtype);
}

std::vector<Tensor> evaluate(const Outputs& values) {
  Session session(values[0].graph(), {.threads = 2});
  session.initialize_variables();
  Outputs wide;
  for (const Output& value : values) wide.push_back(cast<double>(value));
  return session.run({}, wide);
}

void check_close(const Tensor& got, const double* wanted, DType dtype) {
  double worst = 0;
  double largest = 1;
  const double* values = got.values<double>().data();
  for (int64_t i = 0; i < got.size(); ++i) {
    const double error = std::abs(values[i] - wanted[i]);
    worst = error <= worst ? worst : error;
    largest = std::max(largest, std::abs(wanted[i]));
  }
  CHECK(worst <= largest * (dtype == DType::float32 ? 2e-6 : 1e-13));
}

struct Case {
  Shape images, filter;
  ConvolutionOptions options;
};

// The result, and the gradients of Σ seed result for the images and the filter, from the definition.
std::array<std::vector<double>, 3> convolve_slowly(const Case& c, const Shape& shape) {
  const auto x = noise(c.images).values<double>();
  const auto w = noise(c.filter).values<double>();
  const auto seed = noise(shape).values<double>();
  std::array result = {std::vector<double>(seed.size()), std::vector<double>(x.size()), std::vector<double>(w.size())};
  const auto place = [&](int axis, int64_t at, int64_t tap) {
    const int64_t stride = c.options.strides[axis];
    const int64_t dilation = c.options.dilations[axis];
    const int64_t lacking = (shape[axis + 1] - 1) * stride + (c.filter[axis] - 1) * dilation + 1 - c.images[axis + 1];
    return at * stride + tap * dilation - std::max<int64_t>(lacking, 0) / 2;
  };
  const int64_t ins = c.filter[2];
  const int64_t outs = c.filter[3];
  const int64_t per_group = outs / (c.images[3] / ins);
  for (int64_t pixel = 0; pixel < shape.elements() / outs; ++pixel) {
    for (int64_t tap = 0; tap < c.filter[0] * c.filter[1]; ++tap) {
      const int64_t row = place(0, pixel / shape[2] % shape[1], tap / c.filter[1]);
      const int64_t column = place(1, pixel % shape[2], tap % c.filter[1]);
      if (row < 0 || row >= c.images[1] || column < 0 || column >= c.images[2]) continue;
      const int64_t start = ((pixel / shape[2] / shape[1] * c.images[1] + row) * c.images[2] + column) * c.images[3];
      for (int64_t pair = 0; pair < ins * outs; ++pair) {
        const int64_t i = start + pair % outs / per_group * ins + pair / outs;
        const int64_t f = tap * ins * outs + pair;
        const int64_t o = pixel * outs + pair % outs;
        result[0][o] += x[i] * w[f];
        result[1][i] += seed[o] * w[f];
        result[2][f] += seed[o] * x[i];
      }
    }
  }
  return result;
}

TEST_CASE("a convolution and its gradients agree with the definition") {
  const std::vector<Case> cases = {
      {{3, 25, 23, 1}, {3, 3, 1, 9}, {.padding = Padding::same}},
      {{2, 9, 10, 16}, {3, 3, 16, 24}, {.padding = Padding::same}},
      {{5, 7, 6, 17}, {3, 3, 17, 19}, {}},
      {{1, 130, 14, 3}, {3, 2, 3, 5}, {.padding = Padding::same, .dilations = {2, 3}}},
      {{1, 131, 30, 2}, {2, 4, 2, 3}, {.strides = {3, 2}}},
      {{2, 60, 15, 11}, {3, 3, 1, 11}, {.padding = Padding::same}},
      {{2, 9, 9, 6}, {5, 1, 2, 9}, {.strides = {2, 2}, .padding = Padding::same}},
      {{2, 2, 2, 3}, {5, 5, 3, 2}, {.padding = Padding::same}},
      {{0, 4, 4, 3}, {2, 2, 3, 2}, {}},
  };
  for (const Case& c : cases) {
    std::optional<std::array<std::vector<double>, 3>> wanted;
    for (const DType dtype : {DType::float32, DType::float64}) {
      INFO(to_string(c.images) << " " << to_string(dtype));
      Graph graph;
      const Output x = value_of(graph, noise(c.images), dtype);
      const Output w = value_of(graph, noise(c.filter), dtype);
      const Output y = conv2d(x, w, c.options);
      const std::vector<Gradient> grads = gradients(y, {x, w}, {.seed = value_of(graph, noise(y.shape()), dtype)});
      const std::vector<Tensor> got = evaluate({y, grads[0], grads[1]});
      if (!wanted) wanted = convolve_slowly(c, y.shape());
      for (int i = 0; i < 3; ++i) check_close(got[i], (*wanted)[i].data(), dtype);
    }
  }
}

TEST_CASE("pools leave padding out, and a tie goes to the first") {
  Graph graph;
  const Output x = value_of(graph, Tensor::from<double>({-1, -1, -3, -4, -1, -6}, {1, 2, 3, 1}), DType::float32);
  const PoolOptions options = {.padding = Padding::same};
  const std::vector<Tensor> got = evaluate({max_pool(x, options), avg_pool(x, options),
                                            gradients(max_pool(x, options), {x})[0], max_pool(cast<int>(x), options)});
  const std::vector<std::vector<double>> wanted = {{-1, -3}, {-1.75, -4.5}, {1, 0, 1, 0, 0, 0}, {-1, -3}};
  for (int i = 0; i < 4; ++i) CHECK(std::ranges::equal(got[i].values<double>(), wanted[i]));
}

TEST_CASE("attention agrees with its expansions on long and strided operands") {
  for (const DType dtype : {DType::float32, DType::float64}) {
    Graph graph;
    const auto heads = [&](int64_t length, int64_t width) {
      return transpose(value_of(graph, noise({3, length, 2, width}), dtype), {0, 2, 1, 3});
    };
    const Outputs in = {heads(70, 9), heads(53, 9), heads(53, 20)};
    const Output mask = value_of(graph, noise({3, 1, 1, 53}), dtype) > 0;
    for (const Output& y : {attention(in[0], in[1], in[2], {.causal = true}), attention(in[0], in[1], in[2], {mask}),
                            attention(in[0], in[1], in[2], {mask, true, 3})}) {
      gradients(square(y) * y, in);
    }
    Outputs pairs;
    for (const Node& node : graph.nodes()) {
      if (!node.op().expand || !node.op().prepare) continue;
      Outputs wide = node.inputs();
      for (Output& input : wide) input = input.dtype() == dtype ? cast<double>(input) : input;
      Attrs attrs;
      for (const Attr& attr : node.op().attrs) {
        attrs.push_back({attr.name, attr.name != "scale" ? AttrValue(node.attr<bool>(attr.name))
                                                         : AttrValue(node.attr<double>(attr.name))});
      }
      const Outputs expanded = node.op().expand(apply_op(node.op(), wide, attrs)[0]);
      for (std::size_t i = 0; i < expanded.size(); ++i) pairs.insert(pairs.end(), {node.outputs()[i], expanded[i]});
    }
    REQUIRE(pairs.size() == 24);
    const std::vector<Tensor> got = evaluate(pairs);
    for (std::size_t i = 0; i < got.size(); i += 2) check_close(got[i], got[i + 1].values<double>().data(), dtype);
  }
}

TEST_CASE("softmax cross-entropy has the right Hessian, and ignores a masked class") {
  Graph graph;
  const Output logits = value_of(graph, Tensor::from<double>({0, 0, -INFINITY}, {1, 3}), DType::float32);
  const Output loss = softmax_cross_entropy(logits, Tensor::from<float>({1, 0, 0}, {1, 3}));
  const Output slope = gradients(loss, {logits})[0];
  const auto row = [&](int i) -> Output { return gradients(gather(slope, i, 1), {logits})[0]; };
  const std::vector<Tensor> got = evaluate({loss, row(0), row(1)});
  const std::vector<std::vector<double>> wanted = {{std::log(2.0)}, {0.25, -0.25, 0}, {-0.25, 0.25, 0}};
  for (int i = 0; i < 3; ++i) check_close(got[i], wanted[i].data(), DType::float32);
}

TEST_CASE("windows and layers refuse operands that do not fit") {
  Graph graph;
  const auto input = [&](const Shape& shape) { return value_of(graph, noise(shape), DType::float32); };
  const Output x = input({1, 4, 4, 3});
  CHECK_ERROR(conv2d(x, input({2, 2, 2, 1})), InvalidArgument, "3 channels", "nn_test.cpp");
  CHECK_ERROR(conv2d(x, input({6, 2, 3, 1})), InvalidArgument, "does not fit");
  CHECK_ERROR(conv2d(x, input({2, 2, 3, 1}), {.strides = {0, 1}}), InvalidArgument, "strides");
  CHECK_ERROR(max_pool(input({4, 4})), InvalidArgument, "4 axes");
  CHECK_ERROR(bias_add(x, input({1})), InvalidArgument, "bias");
  CHECK_ERROR(attention(x, input({1, 4, 4, 2}), x), InvalidArgument, "queries and the keys");
  CHECK_ERROR(attention(x, x, x, {.scale = 0}), InvalidArgument, "scale");
  CHECK_ERROR(standardize(x, -1), InvalidArgument, "epsilon");
}

}  // namespace
}  // namespace symgrad
