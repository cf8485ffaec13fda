#include "random_graph.hpp"

namespace symgrad::test {
namespace {

using G = RandomGraph&;
using X = const Output&;

std::int64_t columns(X x) { return x.shape()[1]; }

// Something that broadcasts against `x`: a matrix, a column, a row or a scalar.
Output partner(G g, X x) {
  switch (g.below(6)) {
    case 0:
      return g.pick(1);
    case 1:
      return g.weight({columns(x)});
    case 2:
      return g.weight({});
    default:
      return g.pick(columns(x));
  }
}

Output choose(G g, X x) {
  const Output condition = g.input(columns(x)) > 0;
  return where(condition, x, partner(g, x));
}

Output product(G g, X x) {
  const std::int64_t width = g.width();
  if (g.below(3) == 0) return matmul(x, g.weight({width, columns(x)}), {.transpose_b = true}) * 0.3;
  if (g.below(3) == 0) return matmul(transpose(x), g.weight({columns(x), width}), {.transpose_a = true});
  return matmul(x, g.weight({columns(x), width}));
}

// Sums over the batch, and then uses the sum in every row.
Output gram(G g, X x) {
  const Output sums = matmul(tanh(x), g.pick(), {.transpose_a = true});
  return tanh(matmul(x, sums / cast(dim(x, 0), g.dtype)));
}

Output batched_product(G g, X x) {
  const Output blocks = reshape(g.pick(8), {dim(x, 0), 2, 4});
  return reshape(matmul(blocks, tanh(blocks), {.transpose_b = true}), {dim(x, 0), 4}) * 0.5;
}

Output swap_halves(G g, X x) {
  const Outputs halves = split(g.pick(32), 2, 1);
  return concat({halves[1] * sigmoid(halves[0]), halves[0]}, 1) + reduce_mean(x, {{1}, true});
}

Output along_the_batch(G g, X x) {
  const Outputs halves = split(tanh(concat({x, g.pick(columns(x))}, 0)), 2, 0);
  return halves[0] - 0.5 * halves[1];
}

Output embedding(G g, X x) {
  const std::int64_t rows = g.below(2) == 0 ? 5 : 3000;
  const Variable table = g.weight({rows, columns(x)});
  const Output first = gather(table, g.indices(rows));
  return x + (g.below(2) == 0 ? first : first * gather(table, g.indices(rows)));
}

Output bags(G g, X x) {
  const Variable table = g.weight({900, columns(x)});
  const Output positions = range(0, dim(x, 0));
  const Output ids = cast<std::int32_t>(cast<double>(positions) * 0.3);
  const Output indices = g.indices(900);
  if (g.below(2) == 0) return x + sparse_segment_mean(table, indices, ids, dim(x, 0));
  return sparse_segment_sqrt_n(x, positions, ids, dim(x, 0)) + gather(table, indices);
}

Output pooled(G g, X x) {
  const Output ids = g.indices(7);
  return x - gather(unsorted_segment_sum(x, ids, 7), ids) / cast(dim(x, 0) + 1, g.dtype);
}

Output cross_entropy(G g, X x) { return expand_dims(sparse_softmax_cross_entropy(x, g.indices(columns(x))), 1) * 0.3; }

Output recurrence(G g, X x) {
  const Variable weight = g.weight({columns(x), columns(x)});
  const Output steps = stack({x, g.pick(columns(x)), tanh(x)});
  const auto body = [&](const Outputs& carry, const Outputs& step) {
    const Output next = tanh(matmul(carry[0], weight) + step[0]);
    return ScanResult{{next}, {next * carry[0]}};
  };
  const ScanResult result = scan(body, {x}, {steps});
  return result.carry[0] + reduce_mean(result.ys[0], {{0}});
}

// A loop over one scalar of each row, with maps that do not depend on its carry.
Output scalar_recurrence(G /*g*/, X x) {
  const auto body = [](const Outputs& carry, const Outputs& row) {
    const Output next = 0.5 * carry[0] + sin(row[0]);
    return ScanResult{{next, carry[1] + log(1 + next * next)}, {tanh(carry[0])}};
  };
  const ScanResult result = scan(body, {0.0, 0.0}, {reduce_mean(x, {.axes = {1}})});
  return x * expand_dims(result.ys[0], 1) + result.carry[1] / cast(dim(x, 0) + 1, x.dtype());
}

// Its weights are large enough to be packed, and for their updates to absorb the gradient's product.
Output wide_layers(G g, X x) {
  const std::int64_t first = std::array{128, 131, 200}[g.below(3)];
  const std::int64_t second = std::array{64, 75, 530}[g.below(3)];
  const Output hidden = tanh(matmul(x, g.weight({columns(x), first})) + g.weight({first}));
  const Output next = tanh(matmul(hidden, g.weight({first, second})) * 0.5 + g.weight({second}));
  return matmul(next, g.weight({second, columns(x)})) * 0.3;
}

Output as_images(G g, X x, std::int64_t height, std::int64_t width, std::int64_t channels) {
  return reshape(matmul(x, g.weight({columns(x), height * width * channels})), {dim(x, 0), height, width, channels});
}

// Enough channels for Winograd's convolution.
Output convolution(G g, X x) {
  const Output features = conv2d(as_images(g, x, 3, 2, 16), g.weight({3, 3, 16, 17}) * 0.2, {.padding = Padding::same});
  return reduce_mean(tanh(features), {{1, 2}});
}

// Images for which the filter's gradient takes Winograd's larger tiles.
Output larger_convolution(G g, X x) {
  const Output features = conv2d(as_images(g, x, 4, 3, 16), g.weight({3, 3, 16, 16}) * 0.2, {.padding = Padding::same});
  return reduce_mean(tanh(features), {{1, 2}});
}

// The filter has either layout, and may be large enough for its update to absorb the gradient's product.
Output pointwise_convolution(G g, X x) {
  const std::int64_t results = g.below(2) == 0 ? 7 : 301;
  const Output filter =
      g.below(2) == 0 ? Output(g.weight({1, 1, 15, results})) : transpose(g.weight({results, 15, 1, 1}), {2, 3, 1, 0});
  const Output features = conv2d(as_images(g, x, 1, 3, 15), filter, {.strides = {1, 1 + g.below(2)}});
  return matmul(reduce_mean(tanh(features), {{1, 2}}), g.weight({results, 3})) * 0.3;
}

Output pooled_relu(G g, X x) {
  const Output features = relu(as_images(g, x, 4, 5, 3) + g.weight({3}));
  const PoolOptions overlapping = {.size = {3, 3}, .strides = {{2, 2}}, .padding = Padding::same};
  return reduce_mean(g.below(2) == 0 ? max_pool(features) : max_pool(features, overlapping), {{1, 2}});
}

// Reductions within short rows, and a gradient that is a sum over all of them. No wide value is needed later.
Output mixture(G g, X x) {
  const Variable means = g.weight({5});
  const Output likelihood = reduce_mean(reduce_logsumexp(-square(g.pick(1) - means), {{1}}));
  return x + stop_gradient(0.1 * likelihood + reduce_mean(tanh(gradients(likelihood, {means})[0])));
}

Output signs_and_factors(G g, X x) {
  const Output y = partner(g, x);
  return (0.5 * x) * (y * -2) - (-tanh(x)) * y + 0.3 * -x - -reduce_mean(-square(x), {{0}});
}

// A derivative as part of the model, so that the loss's gradient is of second order.
Output derivative(G g, X x) { return gradients(tanh(matmul(x, g.weight({columns(x), 3}))), {x})[0]; }

const AddGenerators core = {
    {"add", [](G g, X x) { return (x + partner(g, x)) * 0.7; }},
    {"subtract", [](G g, X x) { return partner(g, x) - x; }},
    {"multiply", [](G g, X x) { return tanh(x) * partner(g, x); }},
    {"divide", [](G g, X x) { return x / (1 + square(partner(g, x))); }},
    {"identities", [](G, X x) { return -(-(x * 1 + 0)) / 1 + zeros_like(x); }},
    {"twins", [](G, X x) { return sigmoid(x) + sigmoid(x) - tanh(x); }},
    {"exp", [](G, X x) { return exp(-square(x)); }},
    {"log", [](G, X x) { return log(1 + x * x); }},
    {"sqrt", [](G, X x) { return sqrt(square(x) + 0.5); }},
    {"relu", [](G g, X x) { return relu(x + g.input(columns(x))); }, false},
    {"maximum", [](G g, X x) { return maximum(x, g.input(columns(x))); }, false},
    {"where", choose},
    {"stop_gradient", [](G, X x) { return x * stop_gradient(sigmoid(x)); }},
    {"dropout", [](G, X x) { return dropout(x, 0.25); }},
    {"row sum", [](G, X x) { return reduce_sum(tanh(x), {{1}, true}) * 0.2; }},
    {"column mean", [](G, X x) { return x - 0.5 * reduce_mean(x, {{0}}); }},
    {"mean", [](G, X x) { return x * tanh(reduce_mean(square(x))); }},
    {"broadcast", [](G g, X x) { return broadcast_to(g.pick(1), shape_of(x)); }},
    {"transpose", [](G g, X x) { return transpose(tanh(transpose(x)) + transpose(g.pick(columns(x)))); }},
    {"flatten", [](G, X x) { return reshape(sigmoid(reshape(x, {-1})), shape_of(x)); }},
    {"concat", [](G g, X x) { return concat({x, g.pick(3)}, 1); }},
    {"columns", [](G, X x) { return gather(x, std::vector<std::int64_t>{columns(x) - 1, 0, 0}, 1); }},
    {"softmax", [](G, X x) { return softmax(x) + 0.1 * log_softmax(x); }},
    {"swap halves", swap_halves},
    {"along the batch", along_the_batch},
    {"product", product},
    {"layer", [](G g, X x) { return tanh(product(g, x) + 0.1); }},
    {"gram", gram},
    {"batched product", batched_product},
    {"embedding", embedding, true, "GroupIndices"},
    {"bags", bags},
    {"pooled", pooled},
    {"cross-entropy", cross_entropy},
    {"scan", recurrence},
    {"scalar scan", scalar_recurrence},
    {"derivative", derivative},
    {"wide layers", wide_layers},
    {"convolution", convolution, true, "WinogradConv2D "},
    {"larger convolution", larger_convolution, true, "WinogradConv2DBackpropFilter"},
    {"pointwise convolution", pointwise_convolution, true, R"(MatMul \[\?, (7|301)\])"},
    {"pooled relu", pooled_relu, false, R"(ReluGrad Sum\) \[\?, 2, [23], 3\])"},
    {"mixture", mixture, true, R"(Lanes\([^)]*Xdivy[^)]*Sum)"},
    {"signs and factors", signs_and_factors},
};

}  // namespace
}  // namespace symgrad::test
