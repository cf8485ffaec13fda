// Written-out norms: their sums are rewritten, and their regions joined.
#include "agreement.hpp"

namespace symgrad::test {
namespace {

struct Norm {
  std::string name;
  Shape shape, grouped, gain;
  std::vector<int> axes;
};

const std::vector<Norm> norms = {{"layer", {70, 200}, {70, 200}, {200}, {1}},
                                 {"batch", {9, 7, 11, 12}, {9, 7, 11, 12}, {12}, {0, 1, 2}},
                                 {"instance", {6, 10, 9, 13}, {6, 10, 9, 13}, {10, 1, 1}, {2, 3}},
                                 {"group, channels first", {7, 12, 9, 10}, {7, 4, 3, 9, 10}, {12, 1, 1}, {2, 3, 4}},
                                 {"group, channels last", {7, 9, 10, 24}, {7, 9, 10, 8, 3}, {24}, {1, 2, 4}}};

struct WrittenOut {
  Graph graph;
  Output x, gain, seed;
  Outputs results;

  WrittenOut(const Norm& norm, DType dtype, bool is_static) {
    const auto with_batch = [&](const Shape& shape) {
      detail::Dims dims = shape.dims();
      if (!is_static) dims[0] = any;
      return Shape::of(dims);
    };
    x = graph.placeholder("x", dtype, with_batch(norm.shape));
    gain = graph.placeholder("gain", dtype, norm.gain);
    seed = graph.placeholder("seed", dtype, with_batch(norm.shape));
    const ReduceOptions over = {.axes = norm.axes, .keep_dims = true};
    const Output grouped = reshape(x, with_batch(norm.grouped));
    const Output centred = grouped - reduce_mean(grouped, over);
    const Output y = reshape(centred * rsqrt(reduce_mean(square(centred), over) + 1e-5), with_batch(norm.shape)) * gain;
    const std::vector<Gradient> slopes = gradients(y, {x, gain}, {.seed = seed});
    results = {y, slopes[0], slopes[1]};
  }
};

TEST_CASE("a written-out norm agrees with its ops one by one") {
  const Norm norm = GENERATE(from_range(norms));
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const bool is_static = GENERATE(true, false);
  INFO(norm.name);
  const WrittenOut model(norm, dtype, is_static);
  std::mt19937 random(1);
  std::vector<std::vector<Argument>> batches;
  for (const std::int64_t rows : {norm.shape[0], std::int64_t{2}, std::int64_t{1}}) {
    detail::Dims dims = norm.shape.dims();
    if (!is_static) dims[0] = rows;
    const Shape shape = Shape::of(dims);
    batches.push_back({random_tensor(random, dtype, shape, 2, 4), random_tensor(random, dtype, norm.gain),
                       random_tensor(random, dtype, shape)});
  }
  check_all_ways({model.x, model.gain, model.seed}, model.results, batches);
}

TEST_CASE("a written-out norm and its gradient read the input three times, and write only their results") {
  const Norm norm = GENERATE(from_range(norms));
  INFO(norm.name);
  const WrittenOut model(norm, DType::float32, true);
  std::mt19937 random(1);
  const Tensor x = random_tensor(random, DType::float32, norm.shape);
  const Profiler profiler;
  Session(model.graph)
      .run({{model.x, x}, {model.gain, random_tensor(random, DType::float32, norm.gain)}, {model.seed, x}},
           model.results);
  const Profile profile = profiler.profile();
  double moved = 0;
  for (const Profile::Op& op : profile.ops) moved += op.bytes;
  INFO(profile.table());
  // 3 reads of x, 2 reads of the seed and 2 results make 7 arrays. The eighth allows for the small values.
  CHECK(moved < 8 * static_cast<double>(detail::byte_size(x)));
}

TEST_CASE("a zero gradient stays zero when a factor leaves its sum") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {3, 2000});
  const Output scale = graph.placeholder<double>("scale", {3, 1});
  const Output mask = graph.placeholder<double>("mask", {3, 1});
  const Output slope = gradients(reduce_sum(log(x) * scale * mask), {scale})[0];
  Doubles values(6000, std::exp(1.0));
  values[7] = 0;
  values[2007] = -1;
  const std::vector<Feed> feeds = {{x, tensor_of(DType::float64, values, {3, 2000})},
                                   {scale, tensor_of(DType::float64, {1, 1, 1}, {3, 1})},
                                   {mask, tensor_of(DType::float64, {0, 0, 0.5}, {3, 1})}};
  check_close(Session(graph).run(feeds, {slope})[0], {0, 0, 1000}, 1e-12);
}

TEST_CASE("a long float32 sum in a region stays accurate") {
  const auto [shape, axes] = GENERATE(table<Shape, std::vector<int>>({{{6'000'000}, {0}},
                                                                      {{2'000'000, 3}, {0}},
                                                                      {{60'000, 100}, {0}},
                                                                      {{3, 2'000'000}, {1}},
                                                                      {{600'000, 5, 2}, {0, 2}}}));
  Graph graph;
  const Output x = graph.placeholder<float>("x", shape);
  const Tensor fed = Tensor::from(std::vector<float>(shape.elements(), 0.3F), shape);
  const Tensor sums = Session(graph).run({{x, fed}}, {reduce_sum(x * x, {.axes = axes})})[0];
  const double terms = static_cast<double>(shape.elements()) / static_cast<double>(sums.size());
  check_close(sums, Doubles(sums.size(), terms * (0.3F * 0.3F)), 2e-6);
}

}  // namespace
}  // namespace symgrad::test
