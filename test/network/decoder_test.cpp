// The parts of a decoder: RMS norm, rotary embeddings, and attention with a cache.
#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

using layers::KeyValueCache;
using layers::MultiHeadAttention;
using std::int64_t;

struct Decoder : Evaluation {
  std::mt19937 random{2};

  Tensor noise(const Shape& shape) { return random_tensor(random, dtype, shape, -2, 2); }
  Output noisy(const Shape& shape) { return value(doubles(noise(shape)), shape); }
};

TEST_CASE_METHOD(Decoder, "rms_norm divides rows by their root mean square") {
  const Output x = value({3, -4, 0, 0}, {2, 2});
  const Output y = rms_norm(x, value({1, 10}), 3.5);
  check(y, {0.75, -10, 0, 0});
  check(slope(y, x), {0.25 + 111.0 / 128, 2.5 - 148.0 / 128, 1 / std::sqrt(3.5), 10 / std::sqrt(3.5)});
  const layers::RMSNorm layer("norm", {.epsilon = 3.5});
  check(layer(x), {0.75, -1, 0, 0});
  CHECK(layer.variable("gain").shape() == Shape{2});
  CHECK_ERROR(rms_norm(x, 1, -1), InvalidArgument, "epsilon", this_line());
  CHECK_ERROR(rms_norm(cast<int>(x), 1), InvalidArgument, "floats");
}

TEST_CASE_METHOD(Decoder, "rotary embeddings turn each pair by its frequency times the position") {
  const Output x = value({1, 0, 0, 2, 1, 0, 0, 2}, {2, 4});
  const auto turned = [](double a, double b) {
    return Doubles{std::cos(a), -2 * std::sin(b), std::sin(a), 2 * std::cos(b)};
  };
  check(rotary_embedding(x), {1, 0, 0, 2, std::cos(1), -2 * std::sin(0.01), std::sin(1), 2 * std::cos(0.01)});
  check(rotary_embedding(x, 10'000'000, {.base = 49})[1], turned(10'000'001, 10'000'001 / 7.0));
  check(rotary_embedding(x, value({0.5, 4}), {.frequencies = {2, 3}})[0], turned(1, 1.5));
  check(rotary_embedding(x, 3, {.interleaved = true})[0],
        {std::cos(3), std::sin(3), -2 * std::sin(0.03), 2 * std::cos(0.03)});
  check(rotary_embedding(x, 3, {.width = 2})[0], {std::cos(3), std::sin(3), 0, 2});

  const Output heads = broadcast_to(x, {2, 3, 2, 4});
  const Tensor positions = Tensor::from<int>({0, 1, 7, 5}, {2, 2});
  check(rotary_embedding(heads, positions)[{1, 2, 0}], turned(7, 0.07));
  check(rotary_embedding(transpose(heads, {0, 2, 1, 3}), positions, {.axis = 1})[{1, 1, 2}], turned(5, 0.05));
  CHECK(check_gradient([](const Outputs& in) { return rotary_embedding(in[0], 2, {.width = 4}); },
                       {random_tensor(random, DType::float64, {2, 3, 6})}, {.order = 2, .unknown_extents = false})
            .passed);

  CHECK_ERROR(rotary_embedding(noisy({2, 3})), InvalidArgument, "even", this_line());
  CHECK_ERROR(rotary_embedding(x, std::vector{1, 2, 3}), InvalidArgument, "steps and their positions");
  CHECK_ERROR(rotary_embedding(x, 0, {.frequencies = {1}}), InvalidArgument, "2 pairs");
  CHECK_ERROR(rotary_embedding(x, 0, {.base = 0}), InvalidArgument, "base");
  CHECK_ERROR(rotary_embedding(x, 0, {.axis = -1}), InvalidArgument, "axis");
}

TEST_CASE_METHOD(Decoder, "a layer with a cache gives, piece by piece, what it gives for the whole sequence") {
  const MultiHeadAttention layer("attention", 4, {.causal = true, .key_heads = 2, .rotary = RotaryOptions()});
  const KeyValueCache cache("cache", 200, {.batch = 3});
  const Output x = noisy({2, 150, 16});
  const Output first = graph.placeholder<int>("first", {});
  const Output count = graph.placeholder<int>("count", {});
  const auto piece = [&](const Output& all) { return block(all, {0, first, 0}, {2, count, 16}); };
  const Output steps = graph.placeholder<float>("steps", {any, any, 16});
  const Output cached = layer(steps, {.cache = cache, .position = first});
  const Output whole = piece(layer(x));
  const Output input = piece(x);
  CHECK(layer.variable("key/weight").shape() == Shape{16, 8});
  CHECK(graph.trainable_variables().size() == 9);  // The projections and `x`.

  Session session(graph, {.optimize = GENERATE(true, false)});
  session.initialize_variables();
  // The last piece goes back, as a new sequence or a rejected guess does.
  for (const auto& [position, length] : {std::pair(0, 20), {20, 1}, {21, 3}, {24, 120}, {144, 1}, {145, 5}, {2, 1}}) {
    const std::vector<Tensor> given = session.run({{first, position}, {count, length}}, {input, whole});
    check_close(session.run({{steps, given[0]}, {first, position}}, {cached})[0], doubles(given[1]), 1e-5, 1e-5);
  }
}

TEST_CASE_METHOD(Decoder, "each example may be at its own position in a cache") {
  const MultiHeadAttention layer("attention", 2, {.causal = true, .rotary = RotaryOptions()});
  const KeyValueCache cache("cache", 6);
  const Output x = noisy({2, 5, 8});
  const Output prefill = layer(x, {.cache = cache, .position = 0});
  const auto chosen = [](const Output& all) { return stack({all[{0, Slice{4, 5}}], all[{1, Slice{1, 2}}]}); };
  const Output next = layer(chosen(x), {.cache = cache, .position = std::vector{4, 1}});
  const Output wanted = chosen(layer(x));
  Session session(graph);
  session.initialize_variables();
  session.run({}, {prefill});
  const std::vector<Tensor> both = session.run({}, {next, wanted});
  check_close(both[0], doubles(both[1]), 1e-5, 1e-6);
}

TEST_CASE_METHOD(Decoder, "a 16-bit cache gives the attention of the rounded keys and values") {
  const DType stored = GENERATE(DType::bfloat16, DType::float16);
  const KeyValueCache cache("cache", 400, {.batch = 2, .variable_dtype = stored});
  const Outputs x = {noisy({1, 4, 301, 20}), noisy({1, 2, 301, 20}), noisy({1, 2, 301, 35})};
  const auto rounded = [&](const Output& exact) { return cast<float>(cast(exact, stored)); };
  const Output whole = attention(x[0], rounded(x[1]), rounded(x[2]), {.causal = true});
  std::vector<Outputs> runs;
  for (const auto& [first, last] : {std::pair(0, 300), {300, 301}}) {
    const std::vector<Subscript> steps = {ellipsis, Slice{first, last}, Slice{}};
    runs.push_back({cache(slice(x[0], steps), slice(x[1], steps), slice(x[2], steps), first), slice(whole, steps)});
  }
  CHECK(cache.variable("values").dtype() == stored);
  Session session(graph);
  session.initialize_variables();
  for (const Outputs& fetches : runs) {
    const std::vector<Tensor> both = session.run({}, fetches);
    check_close(both[0], doubles(both[1]), 1e-5, 1e-6);
  }
}

TEST_CASE_METHOD(Decoder, "rms_norm, rotary embeddings and attention round a 16-bit result once") {
  const DType narrow = GENERATE(DType::bfloat16, DType::float16);
  const Output x = cast(noisy({2, 9, 16}) * 200, narrow);  // Its squares are beyond float16.
  const Output gain = cast(noisy({16}), narrow);
  const auto check_rounded = [&](const auto& function) {
    const Output result = function(x, gain);
    CHECK(result.dtype() == narrow);
    check_close(run(result), run(cast(function(cast<float>(x), cast<float>(gain)), narrow)), 0);
  };
  check_rounded([](const Output& a, const Output& b) { return rms_norm(a, b); });
  check_rounded([](const Output& a, const Output&) { return rotary_embedding(a, 1001); });
  check_rounded([](const Output& a, const Output&) { return attention(a, a, a, {.causal = true, .scale = 1e-5}); });
  CHECK(attention(x, x, x, {.dropout = 0.1}).dtype() == narrow);
}

TEST_CASE_METHOD(Decoder, "a write outside a cache is refused, and changes nothing") {
  const KeyValueCache cache("cache", 4);
  const Output x = noisy({1, 2, 2, 3});
  const Output position = graph.placeholder<int64_t>("position", {});
  const Output y = cache(x, x, x, position);
  Session session(graph);
  session.initialize_variables();
  session.run({{position, 2}}, {y});
  const Doubles before = doubles(session.read(cache.variable("keys")));
  for (const int64_t outside : {int64_t{3}, int64_t{-1}, std::numeric_limits<int64_t>::max()}) {
    CHECK_ERROR(session.run({{position, outside}}, {y}), InvalidArgument, "capacity of 4", "decoder_test.cpp");
    CHECK(doubles(session.read(cache.variable("keys"))) == before);
  }

  const Output long_piece = noisy({1, 2, 5, 3});
  CHECK_ERROR(cache(long_piece, long_piece, long_piece, 0), InvalidArgument, "capacity of 4");
  CHECK_ERROR(cache(long_piece, x, x, 0), InvalidArgument, "steps of the queries");
  CHECK_ERROR(cache(x, x, x, 0.5), InvalidArgument, "0.5");
  const Output unknown = graph.placeholder<float>("unknown", {any, 2, 1, 3});
  CHECK_ERROR(KeyValueCache("other", 4)(unknown, unknown, unknown, 0), InvalidArgument, "batch");
  const Output small_batch = KeyValueCache("small", 4, {.batch = 1})(unknown, unknown, unknown, 0);
  Session later(graph);
  later.initialize_variables();
  CHECK_ERROR(later.run({{unknown, noise({2, 2, 1, 3})}}, {small_batch}), InvalidArgument, "has room for");
}

TEST_CASE_METHOD(Decoder, "an attention layer takes a bias, drops weights only in training, and checks its inputs") {
  const MultiHeadAttention layer("attention", 2, {.dropout = 0.5});
  const Output x = noisy({1, 3, 4});
  const Output masked = layer(x, {.mask = value({1, 0, 1}) > 0, .training = false});
  const Output flag = value({0}, {}) > 0;
  check_close(run(layer(x, {.bias = value({0, -inf, 0}), .training = flag})[{0, 0}]), run(masked[{0, 0}]), 1e-5, 1e-6);
  CHECK(run(layer(x, {.training = true})) != run(layer(x, {.training = false})));
  CHECK_ERROR(layer(x), InvalidArgument, "training");
  CHECK_ERROR(layer(x, {.training = x}), InvalidArgument, "training", this_line());
  CHECK_ERROR(layer(x, {.training = true, .cache = KeyValueCache("cache", 4), .position = 0}), InvalidArgument,
              "causal");
  CHECK_ERROR(MultiHeadAttention("other", 4, {.key_heads = 3}), InvalidArgument, "key_heads");
}

}  // namespace
}  // namespace symgrad::test
