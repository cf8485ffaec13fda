// Attention with grouped heads, a bias, an offset and dropout, against the formula written as plain loops.
#include <algorithm>
#include <numeric>

#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

using std::int64_t;

struct AttentionCase {
  int64_t heads, key_heads, queries, keys, width;
  std::vector<int64_t> offsets = {};  // One for each of the two examples, which makes it causal.
  Shape bias = {};                    // Of rank 4, or none.
};

// The result, and the gradients of the queries, keys, values and bias for the gradient `dy`.
std::vector<Doubles> by_loops(const AttentionCase& c, const std::vector<Doubles>& in, const Doubles& dy) {
  const Doubles &q = in[0], &k = in[1], &v = in[2], &bias = in[3];
  std::vector<Doubles> out = {Doubles(dy.size())};
  for (const Doubles& x : in) out.emplace_back(x.size());
  const double scale = 1 / std::sqrt(c.width);
  for (int64_t row = 0; row < 2 * c.heads * c.queries; ++row) {
    const std::array at = {row / c.queries / c.heads, row / c.queries % c.heads, row % c.queries};
    const int64_t seen = c.offsets.empty() ? c.keys : std::clamp<int64_t>(at[2] + c.offsets[at[0]] + 1, 0, c.keys);
    const auto key_at = [&](int64_t j) {
      return ((at[0] * c.key_heads + at[1] / (c.heads / c.key_heads)) * c.keys + j) * c.width;
    };
    const auto bias_at = [&](int64_t j) {
      int64_t index = 0;
      for (int axis = 0; axis < c.bias.rank(); ++axis)
        index = index * c.bias[axis] + (axis < 3 ? at[axis] : j) % c.bias[axis];
      return index;
    };
    const auto dot = [&](const Doubles& by_query, const Doubles& by_key, int64_t j) {
      return std::inner_product(&by_key[key_at(j)], &by_key[key_at(j)] + c.width, &by_query[row * c.width], 0.0);
    };
    Doubles weights(seen);
    for (int64_t j = 0; j < seen; ++j)
      weights[j] = std::exp(scale * dot(q, k, j) + (c.bias.rank() > 0 ? bias[bias_at(j)] : 0));
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    if (sum == 0) continue;
    double mean = 0;
    for (int64_t j = 0; j < seen; ++j) mean += weights[j] / sum * dot(dy, v, j);
    for (int64_t j = 0; j < seen; ++j) {
      const double ds = weights[j] / sum * (dot(dy, v, j) - mean);
      if (c.bias.rank() > 0) out[4][bias_at(j)] += ds;
      for (int64_t i = 0; i < c.width; ++i) {
        out[0][row * c.width + i] += weights[j] / sum * v[key_at(j) + i];
        out[1][row * c.width + i] += scale * ds * k[key_at(j) + i];
        out[2][key_at(j) + i] += scale * ds * q[row * c.width + i];
        out[3][key_at(j) + i] += weights[j] / sum * dy[row * c.width + i];
      }
    }
  }
  return out;
}

std::vector<Doubles> run_all(const Outputs& results, const SessionOptions& options = {}) {
  Session session(results[0].graph(), options);
  session.initialize_variables();
  std::vector<Doubles> values;
  for (const Tensor& value : session.run({}, results)) values.push_back(doubles(value));
  return values;
}

struct AttentionOptionsTest : Evaluation {
  std::mt19937 random{3};

  Doubles noise(const Shape& shape) { return doubles(random_tensor(random, dtype, shape, -1.5, 1.5)); }
  Output noisy(const Shape& shape) { return value(noise(shape), shape); }
  Output integers(const std::vector<int64_t>& numbers, const Shape& shape) {
    return graph.variable(fmt::format("v{}", graph.variables().size()), Tensor::from(numbers, shape));
  }

  void check_case(const AttentionCase& c) {
    const Shape queries = {2, c.heads, c.queries, c.width};
    const Shape keys = {2, c.key_heads, c.keys, c.width};
    std::vector<Doubles> in = {noise(queries), noise(keys), noise(keys), noise(c.bias)};
    // Some keys are hidden here and there, and all of them from the first row of a bias that has several.
    const int64_t first_row = c.bias.rank() > 0 && c.bias[2] > 1 ? c.bias[3] : 0;
    for (int64_t i = 0; i < std::ssize(in[3]); ++i) in[3][i] = i < first_row || i % 7 == 3 ? -inf : in[3][i];
    const Doubles dy = noise(queries);
    const std::vector<Doubles> expected = by_loops(c, in, dy);
    for (int64_t i = 0; !c.offsets.empty() && i < keys.elements(); ++i) {
      if (i / c.width % c.keys >= c.queries + c.offsets[2 * i / keys.elements()]) in[1][i] = in[2][i] = not_a_number;
    }

    const Outputs x = {value(in[0], queries), value(in[1], keys), value(in[2], keys), value(in[3], c.bias)};
    AttentionOptions options = {.causal = !c.offsets.empty()};
    if (options.causal) options.offset = integers(c.offsets, {2});
    if (c.bias.rank() > 0) options.bias = x[3];
    Outputs results = {attention(x[0], x[1], x[2], options)};
    for (const Gradient& gradient : gradients(results[0], x, {.seed = value(dy, queries)})) results.push_back(gradient);
    const std::vector<Doubles> got = run_all(results, {.threads = 1});
    CHECK(got == run_all(results, {.threads = 3}));
    for (std::size_t i = 0; i < got.size(); ++i) {
      INFO("result " << i);
      check_close(got[i], expected[i], tolerance(), tolerance());
      if (c.queries * c.keys < 1000) check_close(run_exported(results[i]), expected[i], tolerance(), tolerance());
    }
  }
};

TEST_CASE_METHOD(AttentionOptionsTest,
                 "attention and its gradients follow the formula with groups, offsets and a bias") {
  dtype = GENERATE(DType::float32, DType::float64);
  const std::vector<AttentionCase> cases = {{6, 2, 7, 9, 5},
                                            {3, 1, 70, 130, 24, {60, 11}},
                                            {6, 2, 100, 300, 32, {190, -20}, {1, 6, 100, 300}},
                                            {2, 2, 21, 19, 3, {}, {1, 1, 21, 19}},
                                            {4, 2, 21, 30, 3, {3, 100}, {2, 1, 1, 30}},
                                            {4, 2, 21, 30, 3, {}, {2, 4, 21, 1}},
                                            {9, 3, 1, 700, 64, {650, 16}},
                                            {5, 1, 1, 1000, 71, {}, {1, 5, 1, 1000}},
                                            {4, 2, 3, 400, 37, {127, -2}, {2, 1, 3, 400}},
                                            {2, 2, 2, 5, 4, {-9, 1}}};
  const int which = GENERATE(0, 1, 2, 3, 4, 5, 6, 7, 8, 9);
  INFO("case " << which);
  check_case(cases.at(which));
}

TEST_CASE_METHOD(AttentionOptionsTest,
                 "few queries get the same bits whatever the capacity, or the hidden rows, hold") {
  const Output query = noisy({1, 6, 2, 40});
  const Output keys = noisy({1, 2, 3000, 40});
  const Output places = range(0, graph.constant(Tensor::scalar(3000)));
  const Output shown = logical_and(not_equal(floor_mod(places, 5), 0), logical_or(places < 100, places > 400));
  const auto result_with = [&](int64_t capacity, double filler) {
    const Output held = where(expand_dims(shown, 1), keys, filler)[{ellipsis, Slice{0, capacity}, Slice{}}];
    return run(attention(query, held, held,
                         {.mask = shown[{Slice{0, capacity}}], .causal = true, .offset = integers({600}, {})}));
  };
  const Doubles clean = result_with(602, 0);
  check_close(result_with(3000, not_a_number), clean, 0);
  check_close(result_with(700, inf), clean, 0);
  const Output visible = gather(keys, cast<int>(reshape(argwhere(logical_and(shown, places <= 601)), {-1})), 2);
  const Output last_query = query[{ellipsis, Slice{1}, Slice{}}];
  const Output wanted = matmul(
      softmax(matmul(reshape(last_query, {1, 2, 3, 40}), visible, {.transpose_b = true}) / std::sqrt(40)), visible);
  check_close(run(value(clean, {6, 2, 40})[{Slice{}, 1}]), run(wanted), 1e-5, 1e-6);
}

TEST_CASE_METHOD(AttentionOptionsTest, "a key behind a bias of -inf may be NaN, and extreme offsets do not overflow") {
  const Output query = value({1}, {1, 1});
  const Output keys = value({0, not_a_number, 0}, {3, 1});
  const Output values = value({2, inf, 4}, {3, 1});
  const Output bias = value({0, -inf, std::log(3)});
  const Output y = attention(query, keys, values, {.bias = bias});
  check(y, {3.5});
  check(slope(y, bias), {-0.375, 0, 0.375});
  check(slope(y, values), {0.25, 0, 0.75});
  const auto at = [&](int64_t offset) {
    return attention(query, keys, values, {.causal = true, .bias = bias, .offset = integers({offset}, {})});
  };
  check(at(std::numeric_limits<int64_t>::max()), {3.5});
  check(at(std::numeric_limits<int64_t>::min()), {0});
}

// With the identity as the values, the result is the matrix of weights, and so shows what was dropped.
TEST_CASE_METHOD(AttentionOptionsTest, "dropout keeps each weight by chance, and the gradient drops the same ones") {
  dtype = DType::float64;
  const int64_t queries = GENERATE(3, 150);
  constexpr int64_t keys = 200;
  const Outputs x = {noisy({4, queries, 8}), noisy({2, keys, 8}),
                     broadcast_to(eye(graph, keys, dtype), {2, keys, keys}), noisy({queries, keys})};
  const Output y = attention(x[0], x[1], x[2], {.bias = x[3], .dropout = 0.3});
  const auto repeated = [](const Output& heads) { return gather(heads, std::vector{0, 0, 1, 1}); };
  const Output weights = softmax(matmul(x[0], repeated(x[1]), {.transpose_b = true}) / std::sqrt(8) + x[3]);
  const Output written = matmul(where(not_equal(y, 0), weights / 0.7, 0), repeated(x[2]));
  Outputs results = {y, written};
  const Output seed = noisy({4, queries, keys});
  for (const Output& input : x) {
    for (const Output& each : {y, written}) results.push_back(gradients(each, {input}, {.seed = seed})[0]);
  }
  for (const Output& each : {y, written}) results.push_back(slope(square(slope(square(each), x[0])), x[1]));
  const std::vector<Doubles> got = run_all(results, {.threads = 1});
  CHECK(got == run_all(results, {.threads = 3}));
  for (std::size_t i = 0; i < got.size(); i += 2) check_close(got[i], got[i + 1], 1e-9, 1e-12);

  // The shares of dropped weights, and of pairs that are both dropped, within five standard deviations.
  const auto count = static_cast<double>(got[0].size());
  for (const int64_t distance : {int64_t{0}, int64_t{1}, keys, keys + 1, queries * keys}) {
    double both = 0;
    for (std::size_t i = 0; i < got[0].size(); ++i)
      both += got[0][i] == 0 && got[0][(i + distance) % got[0].size()] == 0;
    CHECK(std::abs(both / count - (distance == 0 ? 0.3 : 0.09)) < 5 * std::sqrt(0.21 / count));
  }
}

TEST_CASE_METHOD(AttentionOptionsTest, "each run, and each row under vmap, drops other weights of attention") {
  const Output x = noisy({20, 4});
  const Output rate = graph.placeholder<float>("rate", {});
  const auto attend = [&](const Outputs& row) { return Outputs{attention(row[0], x, x, {.dropout = rate})}; };
  const Outputs rows = unstack(vmap(attend, {stack({x, x})})[0]);
  Session session(graph);
  session.initialize_variables();
  const auto both_rows = [&](float fed) { return session.run({{rate, fed}}, {rows[0], rows[1]}); };
  const std::vector<Tensor> first = both_rows(0.5);
  CHECK(doubles(first[0]) != doubles(first[1]));
  CHECK(doubles(first[0]) != doubles(both_rows(0.5)[0]));
  check_close(both_rows(0)[1], run(attention(x, x, x)), 0);
  CHECK_ERROR(both_rows(1), InvalidArgument, "[0, 1)");
}

TEST_CASE_METHOD(AttentionOptionsTest, "an exported gradient of attention drops the weights that its result dropped") {
  const Output values = noisy({30, 1});
  const Output y = attention(noisy({30, 4}), noisy({30, 4}), values, {.dropout = 0.5});
  check(reduce_sum(y) - reduce_sum(values * slope(y, values)), {0}, 1e-5);
}

TEST_CASE_METHOD(AttentionOptionsTest, "attention refuses options that do not fit, and names the line") {
  const Output x = noisy({2, 3, 4, 2});
  const Output two_heads = noisy({2, 2, 4, 2});
  CHECK_ERROR(attention(x, two_heads, two_heads), InvalidArgument, "3 is not a multiple of 2");
  CHECK_ERROR(attention(x, x, noisy({2, 1, 4, 2})), InvalidArgument, "keys and the values");
  CHECK_ERROR(attention(x, x, x, {.bias = noisy({5})}), InvalidArgument, "does not broadcast");
  CHECK_ERROR(attention(x, x, x, {.offset = integers({1}, {})}), InvalidArgument, "causal");
  CHECK_ERROR(attention(x, x, x, {.causal = true, .offset = noisy({})}), InvalidArgument, "int32 or int64");
  CHECK_ERROR(attention(x, x, x, {.causal = true, .offset = integers({1, 2, 3}, {3})}), InvalidArgument, "broadcast");
  CHECK_ERROR(attention(x, x, x, {.dropout = 1}), InvalidArgument, "[0, 1)", this_line());
}

}  // namespace
}  // namespace symgrad::test
