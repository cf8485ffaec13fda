// Seeded chains of maps, views, joins and reductions, by themselves and as the step of a loop.
#include "agreement.hpp"
#include "support/seeds.hpp"

namespace symgrad::test {
namespace {

/// Axis 0 of each value is the batch.
class RegionMaker {
 public:
  RegionMaker(unsigned seed, Output x) : random_(seed), values_{std::move(x)} {}

  Output make(int ops) {
    for (int i = 0; i < ops; ++i)
      values_.push_back(step(values_.end()[-1 - below(std::min<int>(2, std::ssize(values_)))]));
    return values_.back();
  }
  Output any_value() { return values_[below(std::ssize(values_))]; }

 private:
  int below(std::int64_t limit) { return static_cast<int>(random_() % limit); }

  Output alike(const Output& x) {
    for (int attempt = 0; attempt < 6; ++attempt) {
      if (Output other = any_value(); other.shape() == x.shape()) return other;
    }
    return x;
  }

  static Output along(const Output& x, int axis, Subscript subscript) {
    std::vector<Subscript> subscripts(axis, Slice{});
    subscripts.push_back(std::move(subscript));
    return slice(x, subscripts);
  }

  // Splits the other axes anew.
  Output regrouped(const Output& x) {
    std::int64_t rest = 1;
    for (int axis = 1; axis < x.shape().rank(); ++axis) rest *= x.shape()[axis];
    std::vector<Input> extents = {dim(x, 0)};
    for (const std::int64_t factor : {2 + below(3), 2 + below(5)}) {
      if (rest % factor != 0) continue;
      extents.emplace_back(factor);
      rest /= factor;
    }
    extents.emplace_back(rest);
    return reshape(x, extents);
  }

  Output reduced(const Output& x, int axis) {
    ReduceOptions options = {.axes = std::vector{axis}, .keep_dims = true};
    const int other = below(x.shape().rank());
    if (other != axis && below(2) == 0) options.axes = std::vector{axis, other};
    const bool may_tie = x.dtype() == DType::float32 || below(2) == 0;
    return may_tie ? reduce_mean(x * alike(x), options) : stop_gradient(reduce_max(x, options));
  }

  Output step(const Output& x) {
    const int rank = x.shape().rank();
    const int axis = below(6) == 0 ? 0 : 1 + below(rank - 1);
    const std::int64_t extent = x.shape()[axis];
    switch (below(axis == 0 || extent < 3 ? 9 : 14)) {
      case 0:
        return tanh(x);
      case 1:
        return x * alike(x) + 0.25;
      case 2:
        return sin(x - alike(x));
      case 3:
        return x - reduced(x, axis);
      case 4:
        return x * sigmoid(reduced(exp(0.1 * x), axis));
      case 5:
        return regrouped(0.5 * x);
      case 6:
        return reverse(cos(x), {axis}) + x;
      case 7:
        return concat({along(x, axis, Slice{1, {}}), 2 * along(x, axis, Slice{{}, 1})}, axis);
      case 8:
        return rank > 2 ? matrix_transpose(x + 1) : x * x;
      case 9:
        return along(x, axis, Slice{1, {}}) - along(x + alike(x), axis, Slice{{}, -1});
      case 10:
        return along(sin(x), axis, Slice{below(2), {}, 2});
      case 11: {
        std::vector<std::array<std::int64_t, 2>> paddings(rank);
        paddings[axis] = {below(3), below(2)};
        paddings.back()[1] += below(2);
        return tanh(pad(x * 0.5, paddings, 0.125));
      }
      case 12: {
        const Outputs parts = split_sizes(x * alike(x), {1, extent - 1}, axis);
        return parts[1] + parts[0];
      }
      default:
        return stack({along(x, axis, 0), tanh(along(x, axis, -1)), along(x, axis, 1) * 2}, 1 + below(rank - 1));
    }
  }

  std::mt19937 random_;
  Outputs values_;
};

struct RandomInput {
  Graph graph;
  Output x;
  std::vector<std::vector<Argument>> batches;

  RandomInput(unsigned seed, const std::vector<Shape>& shapes) {
    const DType dtype = seed % 2 == 0 ? DType::float64 : DType::float32;
    detail::Dims dims = shapes[seed / 2 % shapes.size()].dims();
    const std::int64_t rows = dims[0];
    if (seed % 3 == 0) dims[0] = any;
    x = graph.placeholder("x", dtype, Shape::of(dims));
    std::mt19937 random(seed);
    for (const std::int64_t size : {rows, rows / 2 + 1, std::int64_t{1}}) {
      dims[0] = seed % 3 == 0 ? size : rows;
      batches.push_back({random_tensor(random, dtype, Shape::of(dims))});
    }
  }
};

TEST_CASE("random regions agree with their ops one by one") {
  const std::vector<Shape> shapes = {{3, 4},      {2, 3, 6},       {5, 24},   {700, 3},
                                     {150, 4, 6}, {33, 12, 10, 3}, {4, 3000}, {900, 3, 2}};
  for (const unsigned seed : seeds(160)) {
    INFO("seed " << seed);
    const RandomInput input(seed, shapes);
    RegionMaker maker(seed, input.x);
    const Output y = maker.make(3 + static_cast<int>(seed % 9));
    const Output other = maker.any_value();
    const Output loss = reduce_sum(y * y) + reduce_mean(other);
    check_all_ways({input.x}, {y, loss, reduce_sum(other * other, {.axes = {0}}), gradients(loss, {input.x})[0]},
                   input.batches);
  }
}

TEST_CASE("loops over random regions agree with their steps one by one") {
  const std::vector<Shape> shapes = {{1, 3}, {3, 4}, {2, 3, 6}, {5, 24}, {1, 300}, {400, 12}, {70, 4, 30}};
  for (const unsigned seed : seeds(84)) {
    INFO("seed " << seed);
    RandomInput input(seed, shapes);
    const auto step = [&](const Outputs& carry, const Outputs& rate) {
      const Output y = RegionMaker(seed, carry[0] + carry[1] * input.x).make(2 + static_cast<int>(seed % 5));
      const Output each = reshape(reduce_mean(reshape(y, {dim(y, 0), -1}), {.axes = {1}}), {-1, 1});
      const Output flat = reshape(carry[0], {dim(y, 0), -1});
      const Output next = y.shape() == carry[0].shape() ? y : reshape(flat + each, shape_of(carry[0]));
      return ScanResult{{tanh(next * rate[0]), carry[0]}, {y}};
    };
    const Output rates = input.graph.constant(tensor_of(input.x.dtype(), {0.5, 1, 0.75, 1.25, 0.25}, {5}));
    const ScanResult result = scan(step, {input.x, cos(input.x)}, {rates});
    const Output loss = reduce_sum(result.carry[0] * result.carry[1]) + reduce_mean(result.ys[0]);
    check_all_ways({input.x}, {result.carry[0], result.ys[0], gradients(loss, {input.x})[0]}, input.batches);
  }
}

}  // namespace
}  // namespace symgrad::test
