// The public names and their options. The other files test the mechanism behind them.
#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Evaluation, "each option of a convolution reaches it") {
  const Output x = value({1, 2, 3, 4, 5}, {1, 5, 1});
  const Output w = value({1, 10}, {2, 1, 1});
  check(conv1d(x, w, {.strides = {2}, .dilations = {2}, .pad_before = {1}, .pad_after = {2}}), {20, 42, 4});
  check(conv1d(x, w, {.padding = Padding::same}), {21, 32, 43, 54, 5});
  const Output image = reshape(x, {1, 5, 1, 1});
  const Output filter = reshape(w, {2, 1, 1, 1});
  const ConvolutionOptions padded = {.strides = {3, 1}, .pad_before = {1, 0}, .pad_after = {0, 1}};
  check(conv2d(image, filter, padded), {10, 0, 43, 0});
  check(depthwise_conv2d(image, filter, padded), {10, 0, 43, 0});
  check(conv3d(expand_dims(image, -1), expand_dims(filter, -1), {.strides = {2, 1, 1}, .pad_after = {1, 0, 0}}),
        {21, 43, 5});
}

// These shapes have so many unknown extents that the arithmetic on them could be fused.
TEST_CASE("a transposed convolution of free volumes runs under vmap") {
  std::mt19937 random(1);
  Graph graph;
  const Output x = graph.placeholder<double>("x", {any, any, any, any, 8});
  const Output filters = graph.placeholder<double>("filters", {2, 3, 3, 2, 16, 8});
  const auto with_filter = [&](const Outputs& row) {
    const Output input = identity(x);
    const Output y = conv3d_transpose(input, row[0]);
    return Outputs{y, gradients(y * y, {input})[0]};
  };
  const Outputs both = vmap(with_filter, {filters});
  const Outputs second = with_filter({filters[1]});
  const std::vector<Feed> feeds = {{x, random_tensor(random, DType::float64, {3, 5, 7, 3, 8})},
                                   {filters, random_tensor(random, DType::float64, filters.shape())}};
  const std::vector<Tensor> batched = Session(graph).run(feeds, both);
  const std::vector<Tensor> alone = Session(graph).run(feeds, second);
  for (const int i : {0, 1}) check_close(batched[i].rows(1, 2), doubles(alone[i]), 1e-9, 1e-9);
  CHECK_ERROR(conv3d_transpose(x[{ellipsis, Slice{1}}], filters[0]), InvalidArgument, "7 channels", "takes 8");
}

TEST_CASE_METHOD(Evaluation, "each option of a transposed convolution reaches it") {
  const Output x = value({1, 2}, {1, 2, 1});
  const Output w = value({1, 10, 100}, {3, 1, 1});
  check(conv1d_transpose(x, w, {.strides = {2}}), {1, 10, 102, 20, 200});
  check(conv1d_transpose(x, w, {.strides = {2}, .pad_before = {1}, .output_padding = {1}}), {10, 102, 20, 200, 0});
  check(conv1d_transpose(x, w, {.strides = {2}, .padding = Padding::same}), {1, 10, 102, 20});
  check(conv2d_transpose(reshape(x, {1, 1, 1, 2}), value({3, 4}, {1, 1, 1, 2}), {.groups = 2}), {3, 8});
  check(conv3d_transpose(reshape(x, {1, 2, 1, 1, 1}), reshape(w, {3, 1, 1, 1, 1}),
                         {.dilations = {2, 1, 1}, .pad_after = {1, 0, 0}}),
        {1, 2, 10, 20, 100});
}

TEST_CASE_METHOD(Evaluation, "each option of a pool reaches it") {
  const Output x = value({1, 8, 3, 4, 5}, {1, 5, 1});
  check(max_pool1d(x), {8, 4});
  check(max_pool1d(x, {.ceil_mode = true}), {8, 4, 5});
  check(max_pool1d(x, {.strides = {{1}}, .dilations = {2}}), {3, 8, 5});
  check(avg_pool1d(x, {.pad_before = {1}}), {1, 5.5, 4.5});
  check(avg_pool(reshape(x, {1, 5, 1, 1}), {.size = {2, 1}, .pad_after = {1, 0}, .count_padding = true}),
        {4.5, 3.5, 2.5});
  const Output volume = reshape(x, {1, 5, 1, 1, 1});
  check(max_pool3d(volume, {.padding = Padding::same}), {8, 4, 5});
  check(avg_pool3d(volume, {.size = {3, 1, 1}, .ceil_mode = true}), {4, 4.5});
}

TEST_CASE_METHOD(Evaluation, "groups and unequal depthwise strides are exported as TensorFlow's kernels take them") {
  std::mt19937 random;
  const auto noise = [&](const Shape& shape) { return value(doubles(random_tensor(random, dtype, shape)), shape); };
  const int kind = GENERATE(0, 1, 2);
  const Output x = noise({2, 5, 4, 4});
  const Output w = noise(kind == 0 ? Shape{2, 2, 2, 6} : kind == 1 ? Shape{2, 2, 1, 8} : Shape{2, 2, 4, 2});
  const Output y = kind == 2 ? depthwise_conv2d(x, w, {.strides = {2, 1}}) : conv2d(x, w, {.dilations = {2, 1}});
  for (const Output& result : {y, slope(square(y), x), slope(square(y), w)}) {
    check_close(run_exported(result), run(result), 0, 1e-5);
    for (const Node& node : import_graph_def(to_graph_def(graph, {.outputs = {result}})).nodes()) {
      const std::string& op = node.op().name;
      if (op.starts_with("Depthwise")) CHECK(kind == 1);
      if (op == "Conv2DBackpropInput") CHECK(node.outputs()[0].shape()[3] == node.inputs()[1].shape()[2]);
      if (op == "Conv2DBackpropFilter") CHECK(node.inputs()[0].shape()[3] == node.outputs()[0].shape()[2]);
    }
  }
}

TEST_CASE("windows on volumes have second gradients") {
  const auto function = [](const Outputs& x) {
    const Output features = tanh(conv3d(x[0], x[1], {.pad_before = {1, 0, 0}}));
    const Output spread = conv3d_transpose(features, x[1], {.strides = {2, 1, 1}});
    return avg_pool3d(square(max_pool3d(spread, {.dilations = {2, 1, 1}})), {.padding = Padding::same});
  };
  std::mt19937 random;
  const Tensor volumes = random_tensor(random, DType::float64, {1, 3, 3, 2, 2});
  const Tensor filter = random_tensor(random, DType::float64, {2, 2, 1, 2, 2});
  CHECK(check_gradient(function, {volumes, filter}, {.order = 2}).passed);
}

TEST_CASE_METHOD(Evaluation, "a bad window is refused with the user's line") {
  const Output x = value({1, 2, 3}, {1, 3, 1});
  const Output w = value({1, 2}, {2, 1, 1});
  CHECK_ERROR(conv3d(x, w), InvalidArgument, "5 axes", "builders_test.cpp");
  CHECK_ERROR(conv1d(x, reshape(w, {2, 1})), InvalidArgument, "filter must have 3 axes");
  CHECK_ERROR(conv1d(x, w, {.padding = Padding::same, .pad_before = {1}}), InvalidArgument, "explicit padding");
  CHECK_ERROR(max_pool1d(x, {.pad_after = {-1}}), InvalidArgument, "padding must be from 0");
  CHECK_ERROR(conv1d_transpose(x, w, {.groups = 0}), InvalidArgument, "groups");
  CHECK_ERROR(conv1d_transpose(x, w, {.pad_before = {9}}), InvalidArgument, "more than the whole result");
  CHECK_ERROR(max_pool1d(x, {.size = {1 << 30}, .dilations = {2}}), InvalidArgument, "1024 taps");
}

}  // namespace
}  // namespace symgrad::test
