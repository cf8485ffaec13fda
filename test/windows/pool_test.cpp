#include "reference.hpp"

namespace symgrad::test {
namespace {

// Each axis is {size, stride, dilation, before, after}.
const std::vector<std::pair<Shape, Sliding>> pools = {
    {{2, 9, 3}, {{{3, 2, 1, 1, 1}}}},
    {{2, 10, 3}, {.axes = {{3, 2, 2, 1, 1}}, .ceil_mode = true}},
    {{1, 5, 2}, {.axes = {{2, 2, 1, 1, 1}}, .ceil_mode = true}},  // The last window would start in the padding.
    {{2, 8, 7, 19}, {.axes = {{3, 2}, {3, 2, 1, 1, 0}}, .ceil_mode = true}},
    {{1, 6, 6, 2}, {.axes = {{2, 2}, {1, 4}}, .ceil_mode = true}},
    {{2, 7, 6, 2}, {{{2, 1, 2, 1, 2}, {2, 2, 3}}}},
    {{2, 7, 6, 2}, {{{2, 2}, {3, 2}}, detail::SamePadding::odd_before}},
    {{2, 7, 6, 2}, {{{2, 2}, {3, 2}}, detail::SamePadding::odd_after}},
    {{1, 8, 6, 2}, {{{2, 3, 3}, {2, 1}}, detail::SamePadding::odd_before}},
    {{2, 5, 4, 5, 3}, {{{2, 2}, {2, 2}, {2, 2}}, detail::SamePadding::odd_after}},
    {{2, 6, 5, 4, 2}, {.axes = {{3, 2, 1, 1, 1}, {2, 1, 2}, {3, 2, 1, 0, 1}}, .ceil_mode = true}}};

TEST_CASE("a max pool, its gradient and the places of its maxima agree with the definition") {
  for (const auto& pool : pools) {
    const Shape& shape = pool.first;
    INFO(to_string(shape));
    const int64_t channels = shape[-1];
    const Shape results = results_of(shape, pool.second, channels);
    const Operand x = {shape, small_numbers(shape, 1)};
    const Operand seed = {results, small_numbers(results, 2)};
    Doubles maxima(seed.numbers.size(), -100);
    Doubles places(seed.numbers.size());
    for_each_tap(shape, results, explicit_axes(shape, pool.second), [&](int64_t result, int64_t, int64_t source, bool) {
      for (int64_t c = 0; source >= 0 && c < channels; ++c) {
        if (x.numbers[source * channels + c] <= maxima[result * channels + c]) continue;
        maxima[result * channels + c] = x.numbers[source * channels + c];
        places[result * channels + c] = static_cast<double>(source * channels + c);
      }
    });
    Doubles dx(x.numbers.size());
    for (std::size_t i = 0; i < places.size(); ++i) dx[static_cast<std::size_t>(places[i])] += seed.numbers[i];
    check_window([&](const Outputs& in) { return detail::window_max(in[0], pool.second); }, {x}, seed, {maxima, dx});

    Graph graph;
    const Output integers = graph.constant(tensor_of(DType::int32, x.numbers, shape));
    const Output labels = reshape(range(int64_t{0}, element_count(integers)), shape);
    const std::vector<Tensor> got = Session(graph).run(
        {}, {detail::window_max(integers, pool.second), detail::label_of_window_max(integers, labels, pool.second)});
    check_close(got[0], maxima, 0);
    check_close(got[1], places, 0);
  }
}

TEST_CASE("the gradients of a bias and a ReLU keep their values when they work on the results of a max pool") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::vector<std::pair<Shape, Sliding>> cases = pools;
  cases.push_back({{2, 6, 4, 9}, {{{2, 2}, {2, 2}}}});
  cases.push_back({{1, 3, 3, 2}, {{{2, 2, 1, 2, 3}, {2, 2}}}});  // Some windows lie in the padding.
  for (const auto& [shape, sliding] : cases) {
    INFO(to_string(shape));
    Doubles numbers = small_numbers(shape, 1);
    numbers[3] = std::nan("");
    numbers[8] = -infinity;
    numbers.back() = infinity;
    Graph graph;
    const Output x = graph.placeholder<double>("x", shape);
    const Output bias = graph.placeholder<double>("bias", {shape[-1]});
    Outputs fetches;
    for (const Output& y : {detail::window_max(relu(x + bias), sliding),
                            detail::window_max(relu(relu(x) + bias), sliding), detail::window_max(bias + x, sliding)}) {
      const Output seed = graph.constant(tensor_of(DType::float64, small_numbers(y.shape(), 2), y.shape()));
      const std::vector<Gradient> slopes = gradients(y, {x, bias}, {.seed = seed});
      fetches.insert(fetches.end(), {y, slopes[0], slopes[1]});
    }
    const std::vector<Feed> feeds = {{x, tensor_of(DType::float64, numbers, shape)},
                                     {bias, tensor_of(DType::float64, small_numbers({shape[-1]}, 3), {shape[-1]})}};
    const std::vector<Tensor> got = Session(graph).run(feeds, fetches);
    const std::vector<Tensor> plain = Session(graph, {.optimize = false}).run(feeds, fetches);
    for (std::size_t i = 0; i < got.size(); ++i) {
      const auto is_same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
      INFO("result " << i);
      CHECK(std::ranges::equal(doubles(got[i]), doubles(plain[i]), is_same));
    }
  }
}

TEST_CASE("a long chain of ReLUs, biases and max pools has a gradient") {
  Graph graph;
  const Output bias = graph.placeholder<double>("bias", {1});
  Output images = graph.placeholder<double>("images", {1, 2, 2, 1});
  const std::vector<Feed> feeds = {{images, Tensor::from(Doubles{1, 2, 3, 4}, {1, 2, 2, 1})}, {bias, Doubles{1}}};
  for (int i = 0; i < 4000; ++i) images = relu(images + bias);
  for (int i = 0; i < 4000; ++i) images = max_pool(images, {.size = {1, 1}});
  check_close(Session(graph).run(feeds, {gradients(max_pool(images), {bias})[0]})[0], {4000}, 0);
}

TEST_CASE("an average pool and its gradient agree with the definition") {
  const bool counts_padding = GENERATE(false, true);
  for (auto pool : pools) {
    const Shape& shape = pool.first;
    INFO(to_string(shape) << (counts_padding ? " with the padding" : ""));
    pool.second.counts_padding = counts_padding;
    const int64_t channels = shape[-1];
    const Shape results = results_of(shape, pool.second, channels);
    const std::vector<SlidingAxis> axes = explicit_axes(shape, pool.second);
    const Operand x = {shape, small_numbers(shape, 1)};
    const Operand seed = {results, small_numbers(results, 2)};
    Doubles counts(pixels_of(results));
    for_each_tap(shape, results, axes, [&](int64_t result, int64_t, int64_t source, bool is_within_padding) {
      counts[result] += (counts_padding ? is_within_padding : source >= 0) ? 1 : 0;
    });
    Doubles means(seed.numbers.size());
    Doubles dx(x.numbers.size());
    for_each_tap(shape, results, axes, [&](int64_t result, int64_t, int64_t source, bool) {
      for (int64_t c = 0; source >= 0 && c < channels; ++c) {
        means[result * channels + c] += x.numbers[source * channels + c] / counts[result];
        dx[source * channels + c] += seed.numbers[result * channels + c] / counts[result];
      }
    });
    check_window([&](const Outputs& in) { return detail::window_mean(in[0], pool.second); }, {x}, seed, {means, dx},
                 2e-6);
  }
}

}  // namespace
}  // namespace symgrad::test
