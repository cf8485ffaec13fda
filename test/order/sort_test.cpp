#include <numeric>

#include "ordering.hpp"
#include "support/sparse_comparison.hpp"

namespace symgrad::test {
namespace {

template <class T, class Less>
std::vector<std::int64_t> stable_order(const std::vector<T>& line, const Less& less) {
  std::vector<std::int64_t> order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, less, [&](std::int64_t i) { return line[i]; });
  return order;
}

TEST_CASE_METHOD(Evaluation, "sort and argsort are stable, with NaN last, for every dtype and axis") {
  dtype = GENERATE(DType::float32, DType::float64, DType::int32, DType::int64, DType::uint8, DType::boolean);
  const int length = GENERATE(0, 1, 7, 17, 64, 65, 300);
  const int axis = GENERATE(0, -1);
  CAPTURE(to_string(dtype), length, axis);
  std::mt19937 random(length);
  const Doubles values = awkward_values(random, dtype, 3 * static_cast<std::size_t>(length));
  const auto place = [&](int line, std::int64_t i) { return axis == 0 ? 3 * i + line : line * length + i; };
  Doubles sorted(values.size());
  Doubles order(values.size());
  for (int line = 0; line < 3; ++line) {
    Doubles own;
    for (int i = 0; i < length; ++i) own.push_back(values[place(line, i)]);
    const std::vector<std::int64_t> sources = stable_order(own, comes_before);
    for (int i = 0; i < length; ++i) {
      sorted[place(line, i)] = own[sources[i]];
      order[place(line, i)] = static_cast<double>(sources[i]);
    }
  }
  const Output x = value(values, axis == 0 ? Shape{length, 3} : Shape{3, length});
  CHECK(argsort(x, axis).dtype() == DType::int64);
  for (const Doubles& got : in_every_way(sort(x, axis))) CHECK(spelled(got) == spelled(sorted));
  for (const Doubles& got : in_every_way(argsort(x, axis))) CHECK(got == order);
}

template <class T>
void check_line(const std::vector<T>& line) {
  Graph graph;
  const Output x = graph.placeholder<T>("x", {any});
  const std::vector<Tensor> got = Session(graph).run({{x, line}}, {argsort(x), top_k(x, dim(x, 0)).indices});
  CHECK((got[0].to_vector<std::int64_t>() == stable_order(line, std::less())));
  const std::vector<std::int64_t> descending = stable_order(line, std::greater());
  CHECK(std::ranges::equal(got[1].values<std::int32_t>(), descending));
}

TEST_CASE("long lines are sorted whatever the spread of their values") {
  std::mt19937_64 random(1);
  std::vector<std::int64_t> any_bits(50'000);
  std::vector<std::int64_t> any_size(any_bits.size());
  std::vector<float> normal(any_bits.size());
  std::vector<double> subnormal(any_bits.size());
  for (std::size_t i = 0; i < any_bits.size(); ++i) {
    any_bits[i] = static_cast<std::int64_t>(random());
    any_size[i] = any_bits[i] >> (random() % 64);
    normal[i] = std::normal_distribution<float>()(random);
    subnormal[i] = static_cast<double>(any_bits[i] % 1000) * std::numeric_limits<double>::denorm_min();
  }
  any_size[5] = std::numeric_limits<std::int64_t>::max();
  any_size[9] = std::numeric_limits<std::int64_t>::min();
  check_line(any_bits);
  check_line(any_size);
  check_line(subnormal);
  check_line(normal);
  std::ranges::sort(normal, std::greater());
  check_line(normal);
  check_line(std::vector<int>(1000, 4));
}

TEST_CASE_METHOD(Evaluation, "the gradient of sort goes back to each element, ties and NaN included") {
  const Output x = value({3, not_a_number, 1, 3, -0.0, 0}, {6, 1});
  const Output seed = value({10, 20, 30, 40, 50, 60}, {6, 1});
  check(gradients(sort(x, 0), {x}, {.seed = seed})[0], {40, 60, 30, 50, 10, 20});
}

TEST_CASE("many lines give the same on any number of threads, with their gradient") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any, any});
  const Output y = sort(sin(x));
  const Outputs results = {y, gradients(cumsum(y, 1), {x})[0], searchsorted(y, x)};
  std::mt19937 random(2);
  const Shape shape = GENERATE(Shape{3001, 33}, Shape{1001, 99}, Shape{5, 20'000});
  const Tensor lines = random_tensor(random, DType::float32, shape);
  const std::vector<Tensor> plain = Session(graph, {.threads = 1, .optimize = false}).run({{x, lines}}, results);
  const std::vector<Tensor> shared = Session(graph, {.threads = 3}).run({{x, lines}}, results);
  for (std::size_t i = 0; i < results.size(); ++i) CHECK((doubles(plain[i]) == doubles(shared[i])));
}

TEST_CASE("a sorted element depends on its own line, and an index on nothing") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {2, 2});
  const Output y = sort(x, 0);
  const SparseMatrix matrix = sparse_jacobian(y, x);
  CHECK(entries_of(matrix) == Entries{{0, 0}, {0, 2}, {1, 1}, {1, 3}, {2, 0}, {2, 2}, {3, 1}, {3, 3}});
  check_against(matrix, jacobian(y, x), x, 3);
  CHECK(sparse_jacobian(cast<double>(argsort(x)) * x, x).rows.size() == 4);
}

TEST_CASE_METHOD(Evaluation, "a program's own op that is called Sort is not taken for the library's") {
  static const OpDef own = {.name = "Sort",
                            .signature = "x: T -> y: T",
                            .infer = same_as_input,
                            .expand = [](const Node& node) { return Outputs{reverse(node.inputs()[0], {0})}; },
                            .gradient = gradient_of_expansion};
  const Output x = value({1, 2, 3, 4}, {2, 2});
  CHECK(run(vmap([](const Outputs& row) { return apply_op(own, row); }, {x})[0]) == Doubles{2, 1, 4, 3});
  CHECK(entries_of(sparse_jacobian(apply_op(own, {x})[0], x)) == Entries{{0, 2}, {1, 3}, {2, 0}, {3, 1}});
}

TEST_CASE("sort names a bad axis and the user's line") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {3});
  CHECK_ERROR(sort(x, 1), InvalidArgument, "sort: axis 1 is out of range", this_line());
  CHECK_ERROR(argsort(x[0]), InvalidArgument, "argsort: axis -1 is out of range", this_line());
}

}  // namespace
}  // namespace symgrad::test
